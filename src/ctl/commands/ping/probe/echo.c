/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/probe/echo.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <sys/param.h>

#include "ctl/commands/ping/common/pace.h"
#include "ctl/commands/ping/common/sockets.h"
#include "ctl/commands/ping/common/wait.h"
#include "util/fd.h"

#define TRACEROUTE_PORT 33434
#define UDP_HEADER 8

/* An ICMP echo's header, which also starts our datagrams. The sequence number is the size. */
struct echo_header {
	uint8_t type;
	uint8_t code;
	uint16_t checksum;
	uint16_t token;
	uint16_t size;
};

static bool is_ipv4(const struct echo *echo)
{
	return echo->path->address.family == AF_INET;
}

static int set_option(const struct echo *echo, int for_ipv4, int for_ipv6, int value)
{
	return setsockopt(echo->fd, is_ipv4(echo) ? SOL_IP : SOL_IPV6,
			  is_ipv4(echo) ? for_ipv4 : for_ipv6, &value, sizeof(value));
}

int echo_open(struct echo *echo, struct ping_path *path)
{
	const int icmp = path->address.family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6;

	*echo = (struct echo){ .path = path, .type = SOCK_DGRAM, .token = (uint16_t)clock_now() };
	echo->fd = socket_to_peer(path, SOCK_DGRAM, icmp, 0);
	if (echo->fd < 0) {
		echo->type = SOCK_RAW;
		echo->fd = socket_to_peer(path, SOCK_RAW, icmp, 0);
	}
	if (echo->fd < 0) {
		echo->type = SOCK_DGRAM;
		echo->is_udp = true;
		echo->fd = socket_to_peer(path, SOCK_DGRAM, 0, TRACEROUTE_PORT);
	}
	if (echo->fd < 0)
		return echo->fd;
	/* Like a RoCE card, pay no heed to a path MTU that the kernel has learnt. */
	if (set_option(echo, IP_MTU_DISCOVER, IPV6_MTU_DISCOVER, IP_PMTUDISC_PROBE) ||
	    set_option(echo, IP_RECVFRAGSIZE, IPV6_RECVFRAGSIZE, 1))
		return fd_fail(echo->fd);
	return 0;
}

void echo_close(struct echo *echo)
{
	close(echo->fd);
}

int32_t echo_route_mtu(const struct echo *echo)
{
	int mtu = 0;

	getsockopt(echo->fd, is_ipv4(echo) ? SOL_IP : SOL_IPV6, is_ipv4(echo) ? IP_MTU : IPV6_MTU,
		   &mtu, &(socklen_t){ sizeof(mtu) });
	return mtu;
}

/* Only zeros follow the header. The kernel fills in the sum for all but a raw IPv4 socket. */
static uint16_t checksum_of(const struct echo_header *header)
{
	uint32_t sum =
		(uint32_t)htons((uint16_t)(header->type << 8)) + header->token + header->size;

	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint16_t)~sum;
}

void echo_send(const struct echo *echo, int32_t size)
{
	static uint8_t zeros[UINT16_MAX];
	struct echo_header header = { .type = is_ipv4(echo) ? ICMP_ECHO : ICMP6_ECHO_REQUEST,
				      .token = echo->token,
				      .size = htons((uint16_t)size) };
	const size_t headers =
		(is_ipv4(echo) ? 20 : 40) + (echo->is_udp ? UDP_HEADER : 0) + sizeof(header);
	struct iovec parts[] = { { &header, sizeof(header) }, { zeros, (size_t)size - headers } };
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };

	header.checksum = checksum_of(&header);
	/* An error that has come for an earlier packet fails one call, which sends nothing. */
	if (pace_begin_send(echo->path) && sendmsg(echo->fd, &message, 0) < 0)
		sendmsg(echo->fd, &message, 0);
	pace_end_send(echo->path, size);
}

static void count_arrival(struct echo *echo, const uint8_t *bytes, int32_t fragment)
{
	struct ping_sizes *sizes = &echo->path->seen.sizes;
	struct echo_header header;

	memcpy(&header, bytes, sizeof(header));
	if (echo->type == SOCK_RAW && header.token != echo->token)
		return;
	echo->small_replies += ntohs(header.size) == ECHO_SMALL;
	sizes->passing = MAX(sizes->passing, MIN(ntohs(header.size), sizes->full));
	sizes->fragment = MAX(sizes->fragment, fragment);
}

static int32_t fragment_size_in(struct msghdr *message)
{
	int size = 0;

	for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item; item = CMSG_NXTHDR(message, item))
		if ((item->cmsg_level == SOL_IP && item->cmsg_type == IP_RECVFRAGSIZE) ||
		    (item->cmsg_level == SOL_IPV6 && item->cmsg_type == IPV6_RECVFRAGSIZE))
			memcpy(&size, CMSG_DATA(item), sizeof(size));
	return size;
}

static bool read_reply(struct echo *echo)
{
	union {
		struct cmsghdr aligned;
		uint8_t bytes[64];
	} control;
	uint8_t bytes[60 + sizeof(struct echo_header)] = { 0 };
	struct iovec part = { bytes, sizeof(bytes) };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	if (recvmsg(echo->fd, &message, 0) < 0)
		return false;

	/* A raw IPv4 socket gets the IP header too. */
	const uint8_t *icmp =
		bytes + (echo->type == SOCK_RAW && is_ipv4(echo) ? 4 * (bytes[0] & 0x0f) : 0);

	if (!echo->is_udp && icmp[0] == (is_ipv4(echo) ? ICMP_ECHOREPLY : ICMP6_ECHO_REPLY))
		count_arrival(echo, icmp, fragment_size_in(&message));
	return true;
}

static bool read_error(struct echo *echo)
{
	struct ping_evidence *seen = &echo->path->seen;
	struct icmp_error error;

	if (!socket_read_error(echo->fd, &error))
		return false;
	if (error.mtu > 0) {
		seen->sizes.router_mtu = error.mtu;
		seen->sizes.router = error.refusal.from;
	} else if (error.refusal.kind == REFUSAL_UNREACHABLE) {
		refusal_keep(&seen->refusal, &error.refusal);
	} else if (echo->is_udp && ip_equal(&error.refusal.from, &echo->path->address) &&
		   error.quoted_length >= sizeof(struct echo_header)) {
		count_arrival(echo, error.quoted, 0);
	}
	return true;
}

bool echo_collect(struct echo *echo, int64_t deadline)
{
	if (!wait_readable(echo->fd, deadline))
		return false;
	while (read_error(echo) || read_reply(echo))
		continue;
	return pace_now() < deadline;
}
