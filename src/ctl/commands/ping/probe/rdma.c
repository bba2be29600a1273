/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * On RoCE and InfiniBand the probe asks the peer's connection manager for a datagram service on
 * port 0, which no program can have: the kernel says no, and that is the answer. iWARP has no such
 * message, so there it is a knock on a TCP port.
 */
#include "ctl/commands/ping/probe/rdma.h"

#include <sys/param.h>

#include "ctl/commands/ping/common/cm.h"
#include "ctl/commands/ping/common/sockets.h"
#include "ctl/commands/ping/common/wait.h"
#include "ctl/commands/ping/probe/knock.h"
#include "snapshot/reason.h"
#include "util/fd.h"

/* Of the time-out: how often a first probe is repeated, and how long a later one may take. */
#define RETRIES_IN_TIMEOUT 8
#define LATER_PROBES_SHARE 4
#define SILENT_PROBES_TO_GIVE_UP 4

static void count_answer(struct ping_evidence *seen, int64_t rtt)
{
	seen->rtt_min = seen->received ? MIN(seen->rtt_min, rtt) : rtt;
	seen->rtt_max = MAX(seen->rtt_max, rtt);
	seen->rtt_sum += rtt;
	seen->received++;
}

/* Asks every @interval. */
static enum cm_result ask(struct cm_client *client, int64_t interval, int64_t deadline)
{
	enum cm_result result = cm_open(client);

	client->service = UCMA_DATAGRAM;
	client->goal = CM_GOAL_ANSWER;
	while (result == CM_WAITING && (!client->attempt_count || pace_now() < deadline)) {
		result = cm_attempt(client, deadline);
		if (result == CM_WAITING)
			result = cm_wait(client, MIN(pace_now() + interval, deadline));
	}
	cm_close(client);
	return result;
}

static void explain_silence(struct ping_path *path, const struct ping_settings *settings,
			    const struct cm_client *client)
{
	struct ping_evidence *seen = &path->seen;

	seen->no_path_record = path_is_infiniband(path) && !client->has_asked;
	if (!seen->sizes.passing && !seen->refusal.kind)
		seen->tcp_answered = knock(path, (uint16_t)settings->port,
					   pace_now() + settings->timeout / RETRIES_IN_TIMEOUT) > 0;
}

static void probe_by_cm(struct ping_path *path, const struct ping_settings *settings,
			int64_t deadline)
{
	struct cm_client client = { .path = path };
	const bool first = !path->seen.received;
	const enum cm_result result =
		ask(&client, settings->timeout / (first ? RETRIES_IN_TIMEOUT : 1), deadline);

	if (result == CM_REACHED)
		count_answer(&path->seen, client.rtt);
	else if (result == CM_BROKEN)
		path->seen.cannot_probe = true;
	else if (first)
		explain_silence(path, settings, &client);
}

static void probe_by_knock(struct ping_path *path, const struct ping_settings *settings,
			   int64_t deadline)
{
	const int64_t start = pace_now();
	const int result = knock(path, (uint16_t)settings->port, deadline);

	if (result > 0)
		count_answer(&path->seen, pace_now() - start);
	if (result >= 0)
		return;
	why_set(&path->why, REASON_NONE, "Cannot start TCP from %s: %s.%s",
		path->rail.answer.address, strerror(-result),
		result == -EADDRNOTAVAIL ? " If that is in a VRF, siw cannot either." : "");
	path->seen.cannot_probe = true;
}

static bool greet_by_cm(struct ping_path *path, const struct ping_settings *settings)
{
	const struct message hello = { .kind = MESSAGE_HELLO };
	struct cm_client client = {
		.path = path,
		.port = (uint16_t)settings->port,
		.question = cm_params_of(&hello),
	};
	const struct ucma_params *reply = &client.event.params;

	if (ask(&client, settings->timeout / RETRIES_IN_TIMEOUT,
		pace_now() + settings->timeout / 2) != CM_REACHED) {
		path->seen.data = DATA_NO_GREETING;
		return false;
	}
	return message_is(MESSAGE_WELCOME, reply->private_data, reply->private_data_len);
}

static bool greet_by_udp(const struct ping_path *path, const struct ping_settings *settings)
{
	const int fd = socket_to_peer(path, SOCK_DGRAM, 0, (uint16_t)settings->port);
	uint8_t hello[MESSAGE_SIZE], reply[MESSAGE_SIZE];
	ssize_t length = 0;

	message_write(&(struct message){ .kind = MESSAGE_HELLO }, hello);
	for (int32_t i = 0; fd >= 0 && !length && i < RETRIES_IN_TIMEOUT / 2; i++) {
		send(fd, hello, sizeof(hello), 0);
		if (wait_readable(fd, pace_now() + settings->timeout / RETRIES_IN_TIMEOUT))
			length = recv(fd, reply, sizeof(reply), 0);
	}
	fd_close(fd);
	return length > 0 && message_is(MESSAGE_WELCOME, reply, (size_t)length);
}

bool rdma_probe(struct ping_path *path, const struct ping_settings *settings, int64_t deadline)
{
	struct ping_evidence *seen = &path->seen;
	int32_t silent = 0;

	do {
		const int32_t before = seen->received;

		seen->sent++;
		(path_is_iwarp(path) ? probe_by_knock : probe_by_cm)(path, settings, deadline);
		silent = seen->received > before ? 0 : silent + 1;
		deadline = pace_now() + settings->timeout / LATER_PROBES_SHARE;
	} while (seen->received && !seen->cannot_probe && seen->sent < settings->count &&
		 silent < SILENT_PROBES_TO_GIVE_UP);
	if (!seen->received || seen->cannot_probe)
		return false;
	return path_is_iwarp(path) ? greet_by_udp(path, settings) : greet_by_cm(path, settings);
}
