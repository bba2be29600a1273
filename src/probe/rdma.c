/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The rdma step, which tests whether the peer's RDMA stack answers, and whether ping --serve runs
 * there. On RoCE and InfiniBand, the probe asks the peer's connection manager for a datagram
 * service on port 0. No program can own that port, so the peer's kernel refuses, and the refusal is
 * the answer. iWARP has no such message, so there the probe is a TCP SYN.
 */
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sys/param.h>

#include "probe/cm.h"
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
#define FIRST_LOOK (20 * MICROSECOND)

/*
 * Makes the socket accept only segments with the greatest TTL. The kernel then drops the peer's
 * SYN-ACK or RST, and counts the drop. A socket filter could tell those two apart, but newer
 * kernels allow a filter on TCP only with privilege.
 */
static int refuse_handshake(int fd, int32_t family)
{
	const int greatest_ttl = 255, on = 1;
	const struct linger reset = { .l_onoff = 1 };

	/* If a neighbour does send with that TTL, our last ACK is deferred and it gets a RST. */
	return setsockopt(fd, family == AF_INET ? SOL_IP : SOL_IPV6,
			  family == AF_INET ? IP_MINTTL : IPV6_MINHOPCOUNT, &greatest_ttl,
			  sizeof(greatest_ttl)) ||
	       setsockopt(fd, SOL_TCP, TCP_DEFER_ACCEPT, &on, sizeof(on)) ||
	       setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
}

static uint32_t count_drops(int fd)
{
	uint32_t counts[SK_MEMINFO_VARS] = { 0 };

	getsockopt(fd, SOL_SOCKET, SO_MEMINFO, counts, &(socklen_t){ sizeof(counts) });
	return counts[SK_MEMINFO_DROPS];
}

static bool wait_for_answer(int fd, int64_t deadline)
{
	const int64_t start = pace_now();
	int error = 0;

	/*
	 * A drop does not wake poll(), so poll in growing steps. They add at most 25% to the RTT.
	 */
	for (int64_t now = start;
	     !pace_poll(fd, POLLOUT, MIN(now + FIRST_LOOK + (now - start) / 4, deadline));) {
		now = pace_now();
		if (count_drops(fd))
			return true;
		if (now >= deadline)
			return false;
	}
	getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	return error == 0 || error == ECONNREFUSED;
}

/*
 * Sends a TCP SYN and never completes the handshake, so that no service sees a connection. Returns
 * 1 if the peer's TCP answers by @deadline, whether or not the port is open, and 0 if it does not.
 * Returns a negative errno if nothing could be sent.
 */
static int knock(const struct ping_path *path, uint16_t port, int64_t deadline)
{
	const int fd = socket_on_path(path, SOCK_STREAM, 0);

	if (fd < 0)
		return fd;
	if (refuse_handshake(fd, path->address.family) || socket_connect(fd, path, port))
		return fd_fail(fd);

	const bool answered = wait_for_answer(fd, deadline);

	close(fd);
	return answered;
}

static void count_answer(struct ping_evidence *seen, int64_t rtt)
{
	seen->rtt_min = seen->received ? MIN(seen->rtt_min, rtt) : rtt;
	seen->rtt_max = MAX(seen->rtt_max, rtt);
	seen->rtt_sum += rtt;
	seen->received++;
}

/* Sends the client's request every @interval, until it is answered or @deadline passes. */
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
