/* SPDX-License-Identifier: BSD-2-Clause */
/* Which netdevs are stacked on which RDMA ports, and whether the path between them is open. */
#ifndef MAP_STACK_H
#define MAP_STACK_H

#include "config/config.h"
#include "host/host.h"
#include "snapshot/lookup.h"
#include "snapshot/reason.h"

#define STACK_NONE (-1)

/* The best path from one netdev down to one port. */
struct stack_path {
	const struct host_link *link;
	const struct host_device *device;
	const struct host_port *port;
	enum reason reason; /* if the state is not active */
	int32_t state;	    /* of the netdevs on the path, not of the port: enum rdmamap_state */
	int32_t below;	    /* the next step down; STACK_NONE at the port's own netdev */
	int32_t next;	    /* the same netdev's path to another port */
	int32_t depth;
	bool carries;  /* some path leads, or once led, on from this one */
	bool excluded; /* the configuration excludes the device or a netdev on the path */
};

struct stack {
	const struct host *host;
	const struct config *config; /* one of these two says what is excluded */
	const struct snapshot *map;
	ARRAY(struct stack_path) paths;
	struct stack_node *nodes; /* one for each link */
	bool failed;
};

/* Returns 0 or -ENOMEM. @host and @config must outlive the stack. Free it either way. */
int stack_build(struct stack *stack, const struct host *host, const struct config *config);
/* The same for the stack behind @map, whose configuration may be a daemon's and not ours. */
int stack_of_map(struct stack *stack, const struct host *host, const struct snapshot *map);
void stack_free(struct stack *stack);

/* These return NULL if there is none. */
const struct stack_path *stack_first_path(const struct stack *stack, const struct host_link *link);
const struct stack_path *stack_next_path(const struct stack *stack, const struct stack_path *path);
const struct stack_path *stack_below(const struct stack *stack, const struct stack_path *path);
const struct stack_path *stack_find_path(const struct stack *stack, const struct host_link *link,
					 const struct host_port *port);
/* The best of @link's: one that is not excluded, and then by state. */
const struct stack_path *stack_best_path(const struct stack *stack, const struct host_link *link);
/* An excluded path that would be active, where @link has no other that is. */
const struct stack_path *stack_excluded_active(const struct stack *stack,
					       const struct host_link *link);
/* The port's own netdev; on InfiniBand the parent IPoIB link rather than a child. */
const struct stack_path *stack_port_path(const struct stack *stack, const struct host_port *port);
/* The link in this namespace that @link is stacked on. */
const struct host_link *stack_parent(const struct host *host, const struct host_link *link);

#define STACK_FOR_EACH_PATH(path, stack, link)                                        \
	for (const struct stack_path *(path) = stack_first_path(stack, link); (path); \
	     (path) = stack_next_path(stack, path))

/* The last step of @path. */
const struct stack_path *stack_bottom(const struct stack *stack, const struct stack_path *path);

/* Whether @link is stacked on a netdev of another namespace, below which nothing can be seen. */
bool stack_leaves_namespace(const struct stack *stack, const struct host_link *link);

/* The state of one netdev by itself; @reason is set unless that is active. */
int32_t stack_link_state(const struct host_link *link, enum reason *reason);

/* The entry that holds the GID in an IPoIB link's hardware address, or NULL. */
const struct host_gid *stack_ipoib_gid(const struct host_link *link, const struct host_port *port);

#endif
