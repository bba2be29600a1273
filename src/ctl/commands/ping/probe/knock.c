/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The socket takes only segments with the greatest TTL, so the kernel drops the peer's SYN-ACK or
 * RST, and counts that. A socket filter could tell the two apart, but newer kernels allow one on
 * TCP only with privilege.
 */
#include "ctl/commands/ping/probe/knock.h"

#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sys/param.h>

#include "ctl/commands/ping/common/sockets.h"
#include "ctl/commands/ping/common/wait.h"
#include "util/fd.h"

#define FIRST_LOOK (20 * MICROSECOND)

static int refuse_handshake(int fd, int32_t family)
{
	const int greatest_ttl = 255, on = 1;
	const struct linger reset = { .l_onoff = 1 };

	/* A neighbour that does send with that TTL gets a RST in place of the deferred last ACK. */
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

	/* A drop wakes no one. These pauses add up to a quarter to the time that it takes. */
	for (int64_t now = start;
	     !wait_for_events(fd, POLLOUT, MIN(now + FIRST_LOOK + (now - start) / 4, deadline));) {
		now = pace_now();
		if (count_drops(fd))
			return true;
		if (now >= deadline)
			return false;
	}
	getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	return error == 0 || error == ECONNREFUSED;
}

int knock(const struct ping_path *path, uint16_t port, int64_t deadline)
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
