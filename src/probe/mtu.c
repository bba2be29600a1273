/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The mtu step, which finds out what size of IP packet reaches the peer without fragmentation. It
 * sends ICMP echo requests if this user may. Otherwise it sends datagrams to a closed UDP port, as
 * traceroute does, and takes the peer's ICMP error as proof of arrival.
 */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <sys/param.h>

#include "probe/pace.h"
#include "probe/sockets.h"
#include "probe/steps.h"
#include "snapshot/answer.h"
#include "util/fd.h"

/* The size of a packet that fits any link. */
#define ECHO_SMALL 96
#define ROUNDS 4
/* What RoCE adds after the IP header: UDP, the base and RDMA transport headers, and the CRC. */
#define ROCE_HEADERS (8 + 12 + 16 + 4)
#define IPOIB_HEADER 4
/*
 * Each level of the search needs one reply, and Linux sends only six ICMP errors at once and then
 * one a second. So each level tries many sizes.
 */
#define SEARCH_RADIX 24
#define SEARCH_MOST_TRIES 128

/* A socket that sends packets of a chosen size and learns which of them arrive. */
struct echo {
	struct ping_path *path; /* the results go to path->seen */
	int fd;
	int type;	/* of the socket */
	bool is_udp;	/* the peer answers with ICMP errors, and only a few a second */
	uint16_t token; /* identifies our replies on a raw socket */
	int32_t small_replies;
};

/*
 * The header of an ICMP echo, with the size as its sequence number. Our UDP datagrams start with it
 * too.
 */
struct echo_header {
	uint8_t type;
	uint8_t code;
	uint16_t checksum;
	uint16_t token;
	uint16_t size;
};

struct search {
	struct echo echo;
	struct ping_sizes *sizes;
	int64_t rtt; /* the shortest so far */
	int32_t tried[SEARCH_MOST_TRIES];
	size_t tries;
};

static bool is_ipv4(const struct echo *echo)
{
	return echo->path->address.family == AF_INET;
}

static int echo_open(struct echo *echo, struct ping_path *path)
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
	/* Ignore any path MTU that the kernel has learnt, as a RoCE card does. */
	if (socket_set(echo->fd, path, IP_MTU_DISCOVER, IPV6_MTU_DISCOVER, IP_PMTUDISC_PROBE) ||
	    socket_set(echo->fd, path, IP_RECVFRAGSIZE, IPV6_RECVFRAGSIZE, 1))
		return fd_fail(echo->fd);
	return 0;
}

/* Returns the MTU of the route, which is the one that TCP would use. */
static int32_t echo_route_mtu(const struct echo *echo)
{
	int mtu = 0;

	getsockopt(echo->fd, is_ipv4(echo) ? SOL_IP : SOL_IPV6, is_ipv4(echo) ? IP_MTU : IPV6_MTU,
		   &mtu, &(socklen_t){ sizeof(mtu) });
	return mtu;
}

/* Only a raw IPv4 socket needs this sum from us. The payload is all zeros, and adds nothing. */
static uint16_t checksum_of(const struct echo_header *header)
{
	uint32_t sum =
		(uint32_t)htons((uint16_t)(header->type << 8)) + header->token + header->size;

	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint16_t)~sum;
}

static void echo_send(const struct echo *echo, int32_t size)
{
	static uint8_t zeros[UINT16_MAX];
	struct echo_header header = { .type = is_ipv4(echo) ? ICMP_ECHO : ICMP6_ECHO_REQUEST,
				      .token = echo->token,
				      .size = htons((uint16_t)size) };
	const size_t headers = (size_t)path_ip_header(echo->path) +
			       (echo->is_udp ? UDP_HEADER : 0) + sizeof(header);
	struct iovec parts[] = { { &header, sizeof(header) }, { zeros, (size_t)size - headers } };
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };

	header.checksum = checksum_of(&header);
	/* A pending error for an earlier packet makes one call fail without sending, so retry. */
	if (pace_begin_send(echo->path) && sendmsg(echo->fd, &message, 0) < 0)
		sendmsg(echo->fd, &message, 0);
	pace_end_send(echo->path, size);
}

static void count_arrival(struct echo *echo, const uint8_t *bytes, int32_t fragment,
			  int32_t routers)
{
	struct ping_sizes *sizes = &echo->path->seen.sizes;
	struct echo_header header;

	memcpy(&header, bytes, sizeof(header));
	if (echo->type == SOCK_RAW && header.token != echo->token)
		return;
	echo->path->seen.routers = routers;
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
		uint8_t bytes[128];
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
		count_arrival(echo, icmp, fragment_size_in(&message),
			      socket_count_routers(&message));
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
		count_arrival(echo, error.quoted, 0, error.routers);
	}
	return true;
}

/*
 * Reads all replies and errors, and waits until @deadline if there are none yet. Returns false once
 * the deadline has passed.
 */
static bool echo_collect(struct echo *echo, int64_t deadline)
{
	if (!pace_poll(echo->fd, POLLIN, deadline))
		return false;
	while (read_error(echo) || read_reply(echo))
		continue;
	return pace_now() < deadline;
}

/* Returns the size of an IP packet that is as large as a full RDMA packet on this path. */
static int32_t full_size(const struct ping_path *path)
{
	const struct rdmamap_answer *rail = &path->rail.answer;
	const int32_t payload =
		rail->path_mtu > 0 ? rail->path_mtu : roce_mtu_within(rail->mtu, ROCE_LARGEST_MTU);
	int32_t size = payload + ROCE_HEADERS + path_ip_header(path);

	if (path_is_iwarp(path))
		size = MIN(path->seen.sizes.route_mtu,
			   path->peer.mtu > 0 ? path->peer.mtu : INT32_MAX);
	else if (path_is_infiniband(path))
		size = payload - IPOIB_HEADER;
	return MAX(MIN(MIN(size, rail->mtu), UINT16_MAX), ECHO_SMALL + 1);
}

static bool full_has_arrived(const struct search *search)
{
	return search->sizes->passing == search->sizes->full;
}

/*
 * Sends a large packet and a small one. Returns true if only the small one was answered. The large
 * one goes first, so that a peer that limits its replies never favours the small one.
 */
static bool send_pair(struct search *search, int32_t large, int64_t patience)
{
	struct echo *echo = &search->echo;
	const int32_t before = echo->small_replies;
	const int64_t start = pace_now();

	echo_send(echo, large);
	if (echo->is_udp)
		echo_collect(echo, start + MIN(search->rtt, patience / 8));
	if (search->sizes->passing >= large)
		return false;

	const int64_t sent = pace_now();

	echo_send(echo, ECHO_SMALL);
	while (echo_collect(echo, start + patience) && echo->small_replies == before &&
	       search->sizes->passing < large)
		continue;
	if (echo->small_replies == before)
		return false;
	search->rtt = MIN(search->rtt, pace_now() - sent);
	return search->sizes->passing < large;
}

/* Sends one packet. Returns true if it, or a late earlier one, raised the passing size. */
static bool try_size(struct search *search, int32_t size, int64_t patience)
{
	const int32_t before = search->sizes->passing;
	const int64_t deadline = pace_now() + patience;

	search->tried[search->tries++] = size;
	echo_send(&search->echo, size);
	while (echo_collect(&search->echo, deadline) && search->sizes->passing == before)
		continue;
	return search->sizes->passing > before;
}

static int32_t smallest_lost(const struct search *search)
{
	int32_t lost = search->sizes->full;

	for (size_t i = 0; i < search->tries; i++)
		if (search->tried[i] > search->sizes->passing)
			lost = MIN(lost, search->tried[i]);
	return lost;
}

/*
 * Runs one level of the search. It tries large sizes first, because a lost packet uses up no reply.
 * Returns false when there is nothing left to try.
 */
static bool narrow(struct search *search, int64_t deadline)
{
	const int32_t floor = search->sizes->passing, lost = smallest_lost(search);
	const int32_t step = howmany(lost - floor, SEARCH_RADIX);

	if (lost - floor <= 1)
		return false;
	for (int32_t size = lost - step; size > floor; size -= step) {
		if (pace_now() >= deadline || search->tries >= SEARCH_MOST_TRIES)
			return false;
		if (try_size(search, size, 2 * search->rtt + MILLISECOND))
			break;
	}
	return true;
}

/* A packet that seemed lost may have been late or unreported, so a last pair confirms the size. */
static void find_passing_size(struct search *search, int64_t budget)
{
	struct ping_sizes *sizes = search->sizes;
	const int64_t deadline = pace_now() + budget;

	while (!sizes->passing_is_exact && !full_has_arrived(search) && pace_now() < deadline) {
		while (narrow(search, deadline))
			continue;

		const int32_t found = sizes->passing;

		sizes->passing_is_exact =
			!full_has_arrived(search) && send_pair(search, found + 1, budget / 8);
		if (sizes->passing > found)
			search->tries = 0;
	}
}

static bool has_proof_of_loss(const struct search *search)
{
	return !full_has_arrived(search) &&
	       search->echo.small_replies >= (search->echo.is_udp ? 2 : 3);
}

void mtu_probe(struct ping_path *path, int64_t budget)
{
	struct search search = { .sizes = &path->seen.sizes, .rtt = budget / ROUNDS };
	struct ping_sizes *sizes = search.sizes;

	if (echo_open(&search.echo, path))
		return;
	sizes->route_mtu = echo_route_mtu(&search.echo);
	sizes->is_one_way = search.echo.is_udp;
	sizes->full = full_size(path);
	for (int32_t round = 0;
	     round < ROUNDS && !full_has_arrived(&search) && !has_proof_of_loss(&search); round++) {
		send_pair(&search, sizes->full, budget / ROUNDS);
		/* iWARP runs on TCP, which adapts to the MTU that a router reports. */
		if (path_is_iwarp(path) && sizes->router_mtu > ECHO_SMALL) {
			sizes->full = MIN(sizes->full, sizes->router_mtu);
			sizes->router_mtu = 0;
		}
	}
	if (has_proof_of_loss(&search) && !sizes->router_mtu)
		find_passing_size(&search, budget);
	sizes->full_is_lost = has_proof_of_loss(&search);
	close(search.echo.fd);
}
