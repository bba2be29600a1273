/* SPDX-License-Identifier: BSD-2-Clause */
/* Asks rdma-listend for its report over the worker socket, and reads the JSON that it sends. */
#include <poll.h>
#include <unistd.h>

#include "ctl/common/listend_report.h"
#include "listen/wire.h"
#include "util/clock.h"

#define TIMEOUT (3 * SECOND)

static int await_input(int socket, int64_t deadline)
{
	struct pollfd input = { .fd = socket, .events = POLLIN };
	const int64_t left = deadline - clock_now();

	return left > 0 && poll(&input, 1, (int)(left / MILLISECOND)) > 0 ? 0 : -ETIMEDOUT;
}

static int read_text(int socket, int64_t deadline, struct buffer *text)
{
	char packet[WIRE_TEXT_PACKET];

	while (!await_input(socket, deadline)) {
		const ssize_t length = recv(socket, packet, sizeof(packet), 0);

		if (length < 0)
			return negative_errno();
		if (!length)
			return text->failed ? -ENOMEM : 0;
		buffer_add(text, packet, (size_t)length);
	}
	return -ETIMEDOUT;
}

static int ask(int socket, struct buffer *text, struct error *error)
{
	const struct wire_status question = { WIRE_STATUS, WIRE_VERSION };
	const int64_t deadline = clock_now() + TIMEOUT;
	union wire_message reply;

	/* A failure to send is ignored, because the daemon's refusal may be waiting to be read. */
	wire_send(socket, &question, sizeof(question), -1);

	int err = await_input(socket, deadline);

	if (!err)
		err = wire_receive(socket, &reply, NULL);
	if (!err && reply.type != WIRE_VERDICT)
		err = -EBADMSG;
	if (!err && reply.verdict.status)
		return error_set(error, reply.verdict.status, "%s", reply.verdict.message);
	if (!err)
		err = read_text(socket, deadline, text);
	return err ? error_wrap(error, err, "rdma-listend does not answer") : 0;
}

static struct json_object *parse(const struct buffer *text, struct error *error)
{
	struct json_tokener *reader = json_reader_new();
	struct error cause = { "out of memory" };
	struct json_object *report =
		reader ? json_read_object(reader, buffer_text(text), text->length, &cause) : NULL;

	if (reader)
		json_tokener_free(reader);
	if (!report)
		error_format(error, "cannot read rdma-listend's report: %s", cause.text);
	return report;
}

struct json_object *listeners_fetch(const char *runtime_dir, struct buffer *text,
				    struct error *error)
{
	const int socket = wire_connect(runtime_dir);

	if (socket < 0) {
		error_format(error,
			     "no rdma-listend serves %s (%s). Declare a port in "
			     "/etc/rdma-listend.conf and start it, or name its directory with "
			     "--runtime-dir.",
			     runtime_dir, strerror(-socket));
		return NULL;
	}

	const int err = ask(socket, text, error);

	close(socket);
	return err ? NULL : parse(text, error);
}

const char *listeners_text(const struct json_object *object, const char *key)
{
	const char *text = json_object_get_string(json_object_object_get(object, key));

	return text ? text : "-";
}

int64_t listeners_number(const struct json_object *object, const char *key)
{
	return json_object_get_int64(json_object_object_get(object, key));
}

struct json_object *listeners_item(const struct json_object *object, const char *key, size_t index)
{
	const struct json_object *array = json_object_object_get(object, key);

	return json_object_is_type(array, json_type_array) ? json_object_array_get_idx(array, index)
							   : NULL;
}
