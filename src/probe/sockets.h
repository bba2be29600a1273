/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens IP sockets that follow a path, and reads the ICMP errors that come back to them. */
#ifndef PROBE_SOCKETS_H
#define PROBE_SOCKETS_H

#include "probe/path.h"

/*
 * Returns a non-blocking socket that is bound to @answer's address and @port, or a negative errno.
 * With @on_netdev, it is bound to the answer's netdev too.
 */
int socket_at(const struct rdmamap_answer *answer, int type, int protocol, uint16_t port,
	      bool on_netdev);
/* Calls socket_at() for the path's source address. @source_port may be 0 for any free port. */
int socket_on_path(const struct ping_path *path, int type, int protocol, uint16_t source_port);
/*
 * Sets the option of the IP level that belongs to the path's family. Returns as setsockopt() does.
 */
int socket_set(int fd, const struct ping_path *path, int for_ipv4, int for_ipv6, int value);
/* Makes @fd send in the traffic class @tclass, unless that is -1. Returns as setsockopt() does. */
int socket_set_class(int fd, const struct ping_path *path, int32_t tclass);
/* Connects @fd to the peer. A connection that is still in progress counts as a success. */
int socket_connect(int fd, const struct ping_path *path, uint16_t port);
/* Returns a datagram or raw socket that is connected to the peer and collects ICMP errors. */
int socket_to_peer(const struct ping_path *path, int type, int protocol, uint16_t port);
/*
 * Returns a UDP socket like socket_to_peer(), whose packets routers take for those of RoCE v2. They
 * have a random one of its source ports and the class @tclass, and are never fragmented.
 */
int socket_like_roce(const struct ping_path *path, int32_t tclass);
/* Returns a random number below ROCE_SOURCE_PORTS. */
uint16_t socket_random_flow(void);

/* Returns how many routers the message has passed, if its socket reports the TTL. Otherwise 0. */
int32_t socket_count_routers(struct msghdr *message);

#define UDP_HEADER 8
/* No service listens on this UDP port, so a datagram to it is answered with an ICMP error. */
#define TRACEROUTE_PORT 33434

struct icmp_error {
	struct ping_refusal refusal;
	int32_t mtu;	 /* the next link's MTU if the packet was too large, else 0 */
	bool is_expiry;	 /* the packet's TTL ran out at a router */
	int32_t routers; /* that the error has passed, as socket_count_routers() gives it */
	size_t quoted_length;
	uint8_t quoted[16]; /* the first bytes of the payload that caused the error */
};

/* Takes the next ICMP error from @fd. Returns false if there is none. */
bool socket_read_error(int fd, struct icmp_error *error);

/* Replaces @best with @other if that says more about the cause. */
void refusal_keep(struct ping_refusal *best, const struct ping_refusal *other);

#endif
