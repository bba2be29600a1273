/* SPDX-License-Identifier: BSD-2-Clause */
/* From ping's arguments to the addresses that they stand for. */
#ifndef CTL_COMMANDS_PING_PEERS_H
#define CTL_COMMANDS_PING_PEERS_H

#include "ctl/commands/ping/common/path.h"
#include "ctl/common/command.h"

enum peer_origin {
	PEER_TYPED,
	PEER_RESOLVED,
	PEER_RECORDED,
};

struct peer_address {
	struct ping_peer peer;
	int32_t rail; /* addresses with the same number, which are adjacent, are alternatives */
};

/* What one argument stands for. A recorded host may have no address. */
struct peer_host {
	enum peer_origin origin;
	char name[sizeof(((struct ping_peer *)0)->name)];
	ARRAY(struct peer_address) addresses; /* best first */
	/* Its active InfiniBand ports that have no address: "mlx5_0:1 (LID 7), ...". */
	struct buffer bare_ports;
};

/* Fills an empty @host; free it either way. Returns an exit status, and has complained unless 0. */
int peer_host_read(struct peer_host *host, const struct invocation *invocation,
		   const char *argument);
void peer_host_free(struct peer_host *host);

/* Appends the active InfiniBand ports of @map that have no address, as in bare_ports. */
void peers_name_bare_ports(struct buffer *out, const struct snapshot *map);

#endif
