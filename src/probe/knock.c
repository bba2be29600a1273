/* SPDX-License-Identifier: BSD-2-Clause */
/* Sends TCP SYNs whose handshakes are never completed. */
#include "probe/knock.h"

#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sys/param.h>

#include "probe/pace.h"
#include "probe/sockets.h"
#include "util/fd.h"

#define FIRST_LOOK (20 * MICROSECOND)
/* On iWARP, a flow is lost if this many SYNs in a row get no answer. */
#define FLOW_TRIES 4

/*
 * Makes the socket accept only segments with the greatest TTL. The kernel then drops the peer's
 * SYN-ACK or RST, and counts the drop. A socket filter could tell those two apart, but newer
 * kernels allow a filter on TCP only with privilege.
 */
static int refuse_handshake(int fd, const struct ping_path *path)
{
	const int on = 1;
	const struct linger reset = { .l_onoff = 1 };

	/* If a neighbour does send with that TTL, our last ACK is deferred and it gets a RST. */
	return socket_set(fd, path, IP_MINTTL, IPV6_MINHOPCOUNT, UINT8_MAX) ||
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

/* Sends a SYN, and returns the socket or a negative errno. @source_port and @ttl may be 0. */
static int send_syn(const struct ping_path *path, uint16_t source_port, uint16_t port, int32_t ttl)
{
	const int fd = socket_on_path(path, SOCK_STREAM, 0, source_port);

	if (fd < 0)
		return fd;
	if (refuse_handshake(fd, path) || socket_set_class(fd, path, path->tclass) ||
	    (ttl && socket_set(fd, path, IP_TTL, IPV6_UNICAST_HOPS, ttl)) ||
	    socket_connect(fd, path, port))
		return fd_fail(fd);
	return fd;
}

int knock(const struct ping_path *path, uint16_t port, int64_t deadline)
{
	const int fd = send_syn(path, 0, port, 0);

	if (fd < 0)
		return fd;

	const bool answered = wait_for_answer(fd, deadline);

	close(fd);
	return answered;
}

struct knocked_flow {
	int fd;
	int32_t misses;
	uint16_t source_port;
	bool has_arrived;
};

static int send_flow(const struct ping_path *path, const struct knocking *how, uint16_t source_port)
{
	const int fd =
		pace_begin_send(path) ? send_syn(path, source_port, how->port, how->ttl) : -1;

	pace_end_send(path, 0);
	return fd;
}

/* Returns true if the SYN of @fd is answered by @deadline, and closes @fd. It may be negative. */
static bool finish(int fd, int64_t deadline)
{
	const bool answered = fd >= 0 && wait_for_answer(fd, deadline);

	fd_close(fd);
	return answered;
}

/* Sends a SYN on each flow that has not arrived, and then on the control. Awaits the answers. */
static void knock_round(const struct ping_path *path, const struct knocking *how,
			struct knocked_flow *flows)
{
	const struct knocked_flow *control = NULL;
	bool has_sent = false;

	for (struct knocked_flow *flow = flows; flow < flows + how->flows; flow++) {
		flow->fd = -1;
		if (flow->has_arrived) {
			control = flow;
			continue;
		}
		if (!flow->misses)
			flow->source_port = ROCE_FIRST_SOURCE_PORT + socket_random_flow();
		flow->fd = send_flow(path, how, flow->source_port);
		has_sent |= flow->fd >= 0;
	}

	const bool has_control = how->needs_control && control && has_sent;
	const int fd = has_control ? send_flow(path, how, control->source_port) : -1;
	/* A round must outlast the slowest answer, however far away the peer is. */
	const int64_t deadline = pace_now() + MAX(how->budget / how->tries, 4 * path->seen.rtt_max);
	const bool silence_counts = !has_control || finish(fd, deadline);

	for (struct knocked_flow *flow = flows; flow < flows + how->flows; flow++) {
		if (flow->fd < 0)
			continue;
		flow->has_arrived = finish(flow->fd, deadline);
		flow->misses += !flow->has_arrived && silence_counts;
	}
}

struct ping_flows knock_count(const struct ping_path *path, const struct knocking *how)
{
	struct knocked_flow flows[PING_MOST_FLOWS] = { 0 };
	struct ping_flows count = { 0 };

	for (int32_t round = 0; round < how->tries; round++)
		knock_round(path, how, flows);
	for (int32_t i = 0; i < how->flows; i++) {
		count.arrived += flows[i].has_arrived;
		count.lost += flows[i].misses == how->tries;
	}
	return count;
}

void knock_flows(struct ping_path *path, const struct ping_settings *settings, int64_t budget)
{
	path->seen.flows = knock_count(path, &(struct knocking){ .port = (uint16_t)settings->port,
								 .flows = (int32_t)settings->flows,
								 .tries = FLOW_TRIES,
								 .budget = budget });
}
