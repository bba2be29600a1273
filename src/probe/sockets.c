/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens IP sockets that follow a path, and classifies the ICMP errors that come back to them. */
#include "probe/sockets.h"

#include <time.h>

#include <linux/errqueue.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "snapshot/answer.h"
#include "util/fd.h"

/* The code of ICMPv6's "destination unreachable" for a source address that a policy rejects. */
#define ICMP6_DST_UNREACH_POLICY 5
/* How many random source ports are tried, if other sockets have them. */
#define PORT_TRIES 32

int socket_at(const struct rdmamap_answer *answer, int type, int protocol, uint16_t port,
	      bool on_netdev)
{
	const int fd = socket(answer->family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol);
	struct sockaddr_storage address;
	const socklen_t length = (socklen_t)rdmamap_answer_sockaddr(answer, port, &address);

	if (fd < 0 ||
	    (on_netdev && setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &answer->ifindex,
				     sizeof(answer->ifindex))) ||
	    bind(fd, (const struct sockaddr *)&address, length))
		return fd_fail(fd);
	return fd;
}

/* RoCE and InfiniBand packets leave by the source's netdev, but siw's TCP follows the routes. */
int socket_on_path(const struct ping_path *path, int type, int protocol, uint16_t source_port)
{
	return socket_at(&path->rail.answer, type, protocol, source_port,
			 !path_is_iwarp(path) && !path->rail.hop.local);
}

int socket_set(int fd, const struct ping_path *path, int for_ipv4, int for_ipv6, int value)
{
	const bool is_ipv4 = path->address.family == AF_INET;

	return setsockopt(fd, is_ipv4 ? SOL_IP : SOL_IPV6, is_ipv4 ? for_ipv4 : for_ipv6, &value,
			  sizeof(value));
}

int socket_set_class(int fd, const struct ping_path *path, int32_t tclass)
{
	return tclass < 0 ? 0 : socket_set(fd, path, IP_TOS, IPV6_TCLASS, tclass);
}

int socket_connect(int fd, const struct ping_path *path, uint16_t port)
{
	struct sockaddr_storage peer;
	const socklen_t length =
		ip_to_sockaddr(&path->address, path->rail.answer.ifindex, port, &peer);

	return connect(fd, (const struct sockaddr *)&peer, length) && errno != EINPROGRESS
		       ? negative_errno()
		       : 0;
}

/* Connects @fd and makes it collect ICMP errors. Returns @fd, or closes it and returns an errno. */
static int aim_at_peer(int fd, const struct ping_path *path, uint16_t port)
{
	if (fd < 0)
		return fd;
	if (socket_set(fd, path, IP_RECVERR, IPV6_RECVERR, 1) ||
	    socket_set(fd, path, IP_RECVTTL, IPV6_RECVHOPLIMIT, 1) ||
	    socket_connect(fd, path, port))
		return fd_fail(fd);
	return fd;
}

int socket_to_peer(const struct ping_path *path, int type, int protocol, uint16_t port)
{
	return aim_at_peer(socket_on_path(path, type, protocol, 0), path, port);
}

uint16_t socket_random_flow(void)
{
	return (uint16_t)(random() % ROCE_SOURCE_PORTS);
}

int socket_like_roce(const struct ping_path *path, int32_t tclass)
{
	int fd = -EADDRINUSE;

	for (int32_t i = 0; fd == -EADDRINUSE && i < PORT_TRIES; i++)
		fd = socket_on_path(path, SOCK_DGRAM, 0,
				    ROCE_FIRST_SOURCE_PORT + socket_random_flow());
	fd = aim_at_peer(fd, path, ROCE_UDP_PORT);
	if (fd >= 0 &&
	    (socket_set_class(fd, path, tclass) ||
	     socket_set(fd, path, IP_MTU_DISCOVER, IPV6_MTU_DISCOVER, IP_PMTUDISC_PROBE)))
		return fd_fail(fd);
	return fd;
}

/* Systems start a packet with a TTL of 64, 128 or 255, and each router subtracts one. */
int32_t socket_count_routers(struct msghdr *message)
{
	int ttl = UINT8_MAX;

	for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item; item = CMSG_NXTHDR(message, item))
		if ((item->cmsg_level == SOL_IP && item->cmsg_type == IP_TTL) ||
		    (item->cmsg_level == SOL_IPV6 && item->cmsg_type == IPV6_HOPLIMIT))
			memcpy(&ttl, CMSG_DATA(item), sizeof(ttl));
	return (ttl <= 64 ? 64 : ttl <= 128 ? 128 : UINT8_MAX) - ttl;
}

static enum ping_refusal_kind kind_of_icmp(const struct sock_extended_err *error)
{
	if (error->ee_type == ICMP_REDIRECT)
		return REFUSAL_NONE;
	if (error->ee_type != ICMP_DEST_UNREACH)
		return REFUSAL_UNREACHABLE;
	switch (error->ee_code) {
	case ICMP_PORT_UNREACH:
		return REFUSAL_NO_LISTENER;
	case ICMP_NET_ANO:
	case ICMP_HOST_ANO:
	case ICMP_PKT_FILTERED:
		return REFUSAL_PROHIBITED;
	default:
		return REFUSAL_UNREACHABLE;
	}
}

static enum ping_refusal_kind kind_of_icmp6(const struct sock_extended_err *error)
{
	if (error->ee_type == ND_REDIRECT)
		return REFUSAL_NONE;
	if (error->ee_type != ICMP6_DST_UNREACH)
		return REFUSAL_UNREACHABLE;
	switch (error->ee_code) {
	case ICMP6_DST_UNREACH_NOPORT:
		return REFUSAL_NO_LISTENER;
	case ICMP6_DST_UNREACH_ADMIN:
	case ICMP6_DST_UNREACH_POLICY:
		return REFUSAL_PROHIBITED;
	default:
		return REFUSAL_UNREACHABLE;
	}
}

static void describe(const struct sock_extended_err *from, struct icmp_error *error)
{
	int32_t scope;

	ip_from_sockaddr(&error->refusal.from, &scope, SO_EE_OFFENDER(from));
	error->is_expiry =
		(from->ee_origin == SO_EE_ORIGIN_ICMP && from->ee_type == ICMP_TIME_EXCEEDED) ||
		(from->ee_origin == SO_EE_ORIGIN_ICMP6 && from->ee_type == ICMP6_TIME_EXCEEDED);
	if (from->ee_errno == EMSGSIZE)
		error->mtu = (int32_t)from->ee_info;
	else if (from->ee_origin == SO_EE_ORIGIN_ICMP)
		error->refusal.kind = kind_of_icmp(from);
	else if (from->ee_origin == SO_EE_ORIGIN_ICMP6)
		error->refusal.kind = kind_of_icmp6(from);
}

bool socket_read_error(int fd, struct icmp_error *error)
{
	union {
		struct cmsghdr aligned;
		uint8_t bytes[256];
	} control;
	struct iovec quoted = { error->quoted, sizeof(error->quoted) };
	struct msghdr message = { .msg_iov = &quoted,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	*error = (struct icmp_error){ 0 };

	const ssize_t length = recvmsg(fd, &message, MSG_ERRQUEUE);

	if (length < 0)
		return false;
	error->quoted_length = (size_t)length;
	error->routers = socket_count_routers(&message);
	for (struct cmsghdr *item = CMSG_FIRSTHDR(&message); item;
	     item = CMSG_NXTHDR(&message, item))
		if ((item->cmsg_level == SOL_IP && item->cmsg_type == IP_RECVERR) ||
		    (item->cmsg_level == SOL_IPV6 && item->cmsg_type == IPV6_RECVERR))
			describe((const void *)CMSG_DATA(item), error);
	return true;
}

void refusal_keep(struct ping_refusal *best, const struct ping_refusal *other)
{
	if (other->kind > best->kind)
		*best = *other;
}
