/* SPDX-License-Identifier: BSD-2-Clause */
/* Where ping --serve listens: on each address of an RDMA port, as the map changes. */
#ifndef CTL_COMMANDS_PING_SERVE_LISTENS_H
#define CTL_COMMANDS_PING_SERVE_LISTENS_H

#include "query/selector.h"

struct ping_listen {
	struct rdmamap_answer answer;
	uint32_t id;	   /* for connections */
	uint32_t hello_id; /* for a hello on RoCE or InfiniBand */
	int hello_socket;  /* for one on iWARP, or -1 */
	bool is_wanted;
};

/* Start with the first three set and the rest zero. */
struct ping_listens {
	int channel;
	int epoll; /* gets each hello socket, with its descriptor as the tag */
	uint16_t port;
	ARRAY(struct ping_listen) list;
};

/* Complains of each address that it cannot have. Returns how many those are, or -ENOMEM. */
int listens_follow(struct ping_listens *listens, const struct snapshot *map,
		   const struct selector *filters);
void listens_close(struct ping_listens *listens);

#endif
