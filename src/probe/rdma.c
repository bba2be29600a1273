/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The rdma step, which tests whether the peer's RDMA stack answers, and whether ping --serve runs
 * there. On RoCE and InfiniBand, the probe asks the peer's connection manager for a datagram
 * service on port 0. No program can own that port, so the peer's kernel refuses, and the refusal is
 * the answer. iWARP has no such message, so there the probe is a TCP SYN.
 */
#include <sys/param.h>

#include "probe/cm.h"
#include "probe/knock.h"
#include "probe/pace.h"
#include "probe/sockets.h"
#include "probe/steps.h"
#include "snapshot/reason.h"
#include "util/fd.h"

/*
 * The first probe is repeated 8 times within the time-out. Each later probe may take a quarter of
 * it.
 */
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

/*
 * Sends the client's request every @interval, until it is answered or @deadline passes. A busy host
 * may send its first request late, so that one always gets half of the time.
 */
static enum cm_result ask(struct cm_client *client, int64_t interval, int64_t deadline)
{
	const int64_t least = pace_until(deadline) / 2;
	enum cm_result result = cm_open(client);

	client->service = UCMA_DATAGRAM;
	client->goal = CM_GOAL_ANSWER;
	while (result == CM_WAITING && (!client->attempt_count || pace_now() < deadline)) {
		result = cm_attempt(client, deadline);
		if (result == CM_WAITING)
			result = cm_wait(client, MIN(pace_now() + interval, deadline));
		if (client->has_asked)
			deadline = MAX(deadline, client->first_asked_at + least);
	}
	cm_close(client);
	return result;
}

/* Sends one more probe in the class @tclass, and returns true if it is answered soon. */
static bool answers_in_class(struct ping_path *path, const struct ping_settings *settings,
			     int32_t tclass)
{
	const int64_t patience = settings->timeout / RETRIES_IN_TIMEOUT;
	const int64_t deadline = pace_now() + patience;
	const int32_t own = path->tclass;

	path->tclass = tclass;

	const bool answered = path_is_iwarp(path)
				      ? knock(path, (uint16_t)settings->port, deadline) > 0
				      : ask(&(struct cm_client){ .path = path }, patience,
					    deadline) == CM_REACHED;

	path->tclass = own;
	return answered;
}

/* The path's own class is tried again last, in case the peer has only just begun to answer. */
static bool is_class_blocked(struct ping_path *path, const struct ping_settings *settings)
{
	return path->tclass > 0 && answers_in_class(path, settings, 0) &&
	       !answers_in_class(path, settings, path->tclass);
}

/* Gathers more evidence after RDMA got no answer. TCP can show that the peer is up. */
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
	why_set(&path->why, REASON_NONE, "Cannot open a TCP connection from %s: %s.%s",
		path->rail.answer.address, strerror(-result),
		result == -EADDRNOTAVAIL ? " If that address is in a VRF, siw cannot use it either."
					 : "");
	path->seen.cannot_probe = true;
}

/* Returns true if ping --serve answers a hello that is sent through rdma_cm. */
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

/* Returns true if ping --serve answers a hello that is sent by UDP, as iWARP needs. */
static bool greet_by_udp(const struct ping_path *path, const struct ping_settings *settings)
{
	const int fd = socket_to_peer(path, SOCK_DGRAM, 0, (uint16_t)settings->port);
	uint8_t hello[MESSAGE_SIZE], reply[MESSAGE_SIZE];
	ssize_t length = 0;

	message_write(&(struct message){ .kind = MESSAGE_HELLO }, hello);
	for (int32_t i = 0; fd >= 0 && !length && i < RETRIES_IN_TIMEOUT / 2; i++) {
		send(fd, hello, sizeof(hello), 0);
		if (pace_poll(fd, POLLIN, pace_now() + settings->timeout / RETRIES_IN_TIMEOUT))
			length = recv(fd, reply, sizeof(reply), 0);
	}
	fd_close(fd);
	return length > 0 && message_is(MESSAGE_WELCOME, reply, (size_t)length);
}

bool rdma_greet(struct ping_path *path, const struct ping_settings *settings)
{
	return path_is_iwarp(path) ? greet_by_udp(path, settings) : greet_by_cm(path, settings);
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
	if (seen->cannot_probe)
		return false;
	if (!seen->received) {
		seen->is_class_blocked = is_class_blocked(path, settings);
		return false;
	}
	return rdma_greet(path, settings);
}
