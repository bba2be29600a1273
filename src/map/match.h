/* SPDX-License-Identifier: BSD-2-Clause */
/* What an answer is made from. Any member may be NULL. */
#ifndef MAP_MATCH_H
#define MAP_MATCH_H

#include "map/stack.h"

struct match {
	const struct host_address *address;
	const struct host_link *link;
	const struct host_device *device;
	const struct host_port *port;
	const struct stack_path *path;
	const struct host_gid *gid;
};

struct match match_of_path(const struct stack_path *path, const struct host_address *address);
/* What @answer, of the map of @stack's host, was made from; but for its GID entry. */
struct match match_of_answer(const struct stack *stack, const struct rdmamap_answer *answer);

/* The bond or bridge that @match's netdev is a member of, if that is excluded; else NULL. */
const struct host_link *match_excluded_master(const struct stack *stack, const struct match *match);

#endif
