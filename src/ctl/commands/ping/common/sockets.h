/* SPDX-License-Identifier: BSD-2-Clause */
/* IP sockets that follow a path, and the ICMP errors that come back to them. */
#ifndef CTL_COMMANDS_PING_COMMON_SOCKETS_H
#define CTL_COMMANDS_PING_COMMON_SOCKETS_H

#include "ctl/commands/ping/common/path.h"

/* A socket at @answer's address and @port that does not block, or a negative errno. */
int socket_at(const struct rdmamap_answer *answer, int type, int protocol, uint16_t port,
	      bool on_netdev);
/* The same at the path's source, not yet connected. */
int socket_on_path(const struct ping_path *path, int type, int protocol);
/* To the peer. One that is still in progress counts as a success. */
int socket_connect(int fd, const struct ping_path *path, uint16_t port);
/* Both, for a socket of datagrams that gets ICMP errors. */
int socket_to_peer(const struct ping_path *path, int type, int protocol, uint16_t port);

struct icmp_error {
	struct ping_refusal refusal;
	int32_t mtu; /* if the packet was too large; else 0 */
	size_t quoted_length;
	uint8_t quoted[16]; /* the start of what we sent */
};

/* Takes the next one, or returns false. */
bool socket_read_error(int fd, struct icmp_error *error);

/* Keeps the one that tells more in @best. */
void refusal_keep(struct ping_refusal *best, const struct ping_refusal *other);

#endif
