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
/* Calls socket_at() for the path's source address and any free port. */
int socket_on_path(const struct ping_path *path, int type, int protocol);
/* Connects @fd to the peer. A connection that is still in progress counts as a success. */
int socket_connect(int fd, const struct ping_path *path, uint16_t port);
/* Returns a datagram or raw socket that is connected to the peer and collects ICMP errors. */
int socket_to_peer(const struct ping_path *path, int type, int protocol, uint16_t port);

struct icmp_error {
	struct ping_refusal refusal;
	int32_t mtu; /* the next link's MTU if the packet was too large, else 0 */
	size_t quoted_length;
	uint8_t quoted[16]; /* the first bytes of the payload that caused the error */
};

/* Takes the next ICMP error from @fd. Returns false if there is none. */
bool socket_read_error(int fd, struct icmp_error *error);

/* Replaces @best with @other if that says more about the cause. */
void refusal_keep(struct ping_refusal *best, const struct ping_refusal *other);

#endif
