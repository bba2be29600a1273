/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Drives <rdmamap/eth.h> for the Python tests. Each line of input is a JSON object with a "call"
 * and its arguments; each line of output has "err", "reason", "message" and the results.
 * Frames and memberships are on the last path.
 */
#include <json.h>
#include <netdb.h>
#include <rdma/rdma_cma.h>
#include <rdmamap/eth.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/address.h"
#include "util/array.h"
#include "util/error.h"
#include "util/json_writer.h"
#include "util/text.h"

#define MAX_FRAME 10000

static struct json_object *request;
static struct json_writer reply;
static struct rdmamap_why why;
static struct rdmamap_eth_path path;
static struct rdmamap_eth_membership *memberships[16];

static const char *text_argument(const char *name)
{
	return json_object_get_string(json_object_object_get(request, name));
}

static int32_t number_argument(const char *name)
{
	return json_object_get_int(json_object_object_get(request, name));
}

static struct sockaddr *address_argument(const char *name, struct sockaddr_storage *storage)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	struct addrinfo *found;

	if (!text_argument(name))
		return NULL;
	if (getaddrinfo(text_argument(name), NULL, &hints, &found))
		abort();
	memcpy(storage, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return (struct sockaddr *)storage;
}

#define ADDRESS(name) address_argument(name, &(struct sockaddr_storage){ 0 })

static size_t bytes_argument(const char *name, uint8_t bytes[MAX_FRAME])
{
	const char *hex = text_argument(name);
	size_t length = 0;

	for (; hex[0] && hex[1] && length < MAX_FRAME; hex += 2)
		bytes[length++] = (uint8_t)(text_hex_digit(hex[0]) * 16 + text_hex_digit(hex[1]));
	return length;
}

static void add_bytes(const char *name, const uint8_t *bytes, size_t length)
{
	static char hex[2 * MAX_FRAME + 1];

	hex[0] = '\0';
	for (size_t i = 0; i < length; i++)
		snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
	json_add_text(&reply, name, hex);
}

static void add_tags(void)
{
	json_begin_array(&reply, "tags");
	for (uint32_t i = 0; i < path.tag_count; i++) {
		json_begin_array(&reply, NULL);
		json_add_number(&reply, NULL, path.tags[i].protocol);
		json_add_number(&reply, NULL, path.tags[i].id);
		json_add_number(&reply, NULL, path.tags[i].priority);
		json_end_array(&reply);
	}
	json_end_array(&reply);
}

static void add_path(const struct rdmamap_answer *answer)
{
	json_add_text(&reply, "source", answer->address);
	json_add_text(&reply, "netdev", answer->netdev);
	json_add_text(&reply, "device", answer->device);
	json_add_number(&reply, "cast", path.cast);
	json_add_number(&reply, "frame_ifindex", path.frame_ifindex);
	json_add_number(&reply, "max_frame_payload", path.max_frame_payload);
	json_add_number(&reply, "max_ud_payload", path.max_ud_payload);
	json_add_text(&reply, "source_mac", MAC_TEXT(path.source_mac, RDMAMAP_ETH_MAC_BYTES));
	json_add_text(&reply, "destination_mac",
		      MAC_TEXT(path.destination_mac, RDMAMAP_ETH_MAC_BYTES));
	json_add_text(&reply, "group_gid", GID_TEXT(path.group_gid));
	add_tags();
}

/* Each call opens a new handle, so that a scanned map is never out of date. */
static int call_path(void)
{
	const struct rdmamap_eth_request wanted = {
		.source = ADDRESS("source"),
		.destination = ADDRESS("destination"),
		.flags = (uint32_t)number_argument("flags"),
		.ifindex = number_argument("ifindex"),
		.priority = (uint32_t)number_argument("priority"),
		.resolve_ms = (uint32_t)number_argument("resolve_ms"),
	};
	struct rdmamap_answer answer;
	struct rdmamap *map;
	int err = rdmamap_open(&map, text_argument("runtime_dir"));

	if (err)
		return err;
	err = rdmamap_eth_path_find(map, &wanted, &path, &answer, &why);
	rdmamap_close(map);
	add_path(&answer);
	return err;
}

static int call_check(void)
{
	return rdmamap_eth_check_payload(&path, number_argument("carrier"),
					 (size_t)number_argument("length"), &why);
}

static int call_build(void)
{
	const struct rdmamap_eth_udp udp = {
		.flags = (uint32_t)number_argument("flags"),
		.source_port = (uint16_t)number_argument("port"),
		.destination_port = (uint16_t)number_argument("port"),
		.hop_limit = (uint16_t)number_argument("hop_limit"),
		.traffic_class = (uint16_t)number_argument("traffic_class"),
	};
	struct rdmamap_eth_template headers;
	uint8_t frame[MAX_FRAME];
	const size_t payload_length = bytes_argument("payload", frame);
	const int err = rdmamap_eth_prepare(&headers, &path, &udp, &why);

	if (err)
		return err;

	const int length = rdmamap_eth_build(&headers, frame, sizeof(frame), frame, payload_length);

	if (length < 0)
		return length;
	add_bytes("frame", frame, (size_t)length);
	return 0;
}

static int call_parse(void)
{
	struct rdmamap_eth_datagram datagram;
	uint8_t frame[MAX_FRAME];
	const int err = rdmamap_eth_parse(frame, bytes_argument("frame", frame), 0, &datagram);

	TEXT_COPY(why.reason, err ? datagram.fault : "");
	add_bytes("payload", datagram.payload, datagram.payload_length);
	json_add_number(&reply, "port", datagram.destination_port);
	json_add_bool(&reply, "verified", datagram.checksum_verified);
	return err;
}

static struct rdmamap_eth_membership **slot(void)
{
	return &memberships[(size_t)number_argument("slot") % ARRAY_SIZE(memberships)];
}

static int call_join(void)
{
	return rdmamap_eth_join(&path, ADDRESS("group"), ADDRESS("sender"), slot(), &why);
}

static int call_leave(void)
{
	rdmamap_eth_leave(*slot());
	*slot() = NULL;
	return 0;
}

/* The GID that the kernel gives a group, with no code of ours involved. */
static int call_kernel_gid(void)
{
	struct rdma_cm_id *id;
	int err = 0;

	/* Without a channel the join blocks, and leaves its event in the id. */
	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_UDP))
		return negative_errno();
	if (rdma_bind_addr(id, ADDRESS("source")) ||
	    rdma_join_multicast(id, ADDRESS("group"), NULL))
		err = negative_errno();
	else
		json_add_text(&reply, "gid", GID_TEXT(id->event->param.ud.ah_attr.grh.dgid.raw));
	rdma_destroy_id(id);
	return err;
}

static int dispatch(const char *name)
{
	static const struct {
		const char *name;
		int (*call)(void);
	} calls[] = { { "path", call_path },
		      { "check", call_check },
		      { "build", call_build },
		      { "parse", call_parse },
		      { "join", call_join },
		      { "leave", call_leave },
		      { "kernel_gid", call_kernel_gid } };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (strcmp(calls[i].name, name) == 0)
			return calls[i].call();
	abort();
}

int main(void)
{
	static char line[4 * MAX_FRAME];

	while (fgets(line, sizeof(line), stdin)) {
		struct buffer output = { 0 };

		request = json_tokener_parse(line);
		reply = (struct json_writer){ .buffer = &output };
		why = (struct rdmamap_why){ 0 };
		json_begin_object(&reply, NULL);
		json_add_number(&reply, "err", dispatch(text_argument("call")));
		json_add_text(&reply, "reason", why.reason);
		json_add_text(&reply, "message", why.message);
		json_end_object(&reply);
		printf("%.*s\n", (int)output.length, output.data);
		fflush(stdout);
		buffer_free(&output);
		json_object_put(request);
	}
	return 0;
}
