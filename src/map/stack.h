/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells which netdevs are stacked on which RDMA ports, and the state of each path between them. */
#ifndef MAP_STACK_H
#define MAP_STACK_H

#include "config/config.h"
#include "host/host.h"
#include "snapshot/lookup.h"
#include "snapshot/reason.h"
#include "util/sorted.h"

#define STACK_NONE (-1)

/* The best path from one netdev down to one port. */
struct stack_path {
	const struct host_link *link;
	const struct host_device *device;
	const struct host_port *port;
	enum reason reason; /* why the state is not active */
	int32_t state;	    /* enum rdmamap_state of the netdevs on the path, ignoring the port */
	int32_t below;	    /* the next step down; STACK_NONE at the port's own netdev */
	int32_t next;	    /* the same netdev's path to another port */
	int32_t depth;
	bool carries;  /* a path from a higher netdev was built on this one */
	bool excluded; /* the configuration excludes the device or a netdev on the path */
};

struct stack {
	const struct host *host;
	const struct config *config; /* one of these two says what is excluded */
	const struct snapshot *map;
	ARRAY(struct stack_path) paths;
	struct stack_node *nodes; /* one for each link */
	struct sorted bottoms;	  /* the paths of the ports' own netdevs, by port */
	struct sorted addresses;  /* the host's addresses, if the stack was made from a map */
	bool failed;
};

/*
 * Builds the stack. @host and @config must outlive it. Returns 0 or -ENOMEM; free the stack in both
 * cases.
 */
int stack_build(struct stack *stack, const struct host *host, const struct config *config);
/*
 * Works like stack_build(), but reads the exclusions from @map. The map may come from a daemon
 * whose configuration this process cannot see.
 */
int stack_of_map(struct stack *stack, const struct host *host, const struct snapshot *map);
void stack_free(struct stack *stack);

/* These functions return NULL if there is no such path or link. */
const struct stack_path *stack_first_path(const struct stack *stack, const struct host_link *link);
const struct stack_path *stack_next_path(const struct stack *stack, const struct stack_path *path);
const struct stack_path *stack_below(const struct stack *stack, const struct stack_path *path);
const struct stack_path *stack_find_path(const struct stack *stack, const struct host_link *link,
					 const struct host_port *port);
/* Returns the best path of @link. Paths that are not excluded win, and then the state decides. */
const struct stack_path *stack_best_path(const struct stack *stack, const struct host_link *link);
/* Returns an excluded path that would be active, if @link has no other active path. */
const struct stack_path *stack_excluded_active(const struct stack *stack,
					       const struct host_link *link);
/* Returns the path of the port's own netdev. On InfiniBand it prefers the parent IPoIB link. */
const struct stack_path *stack_port_path(const struct stack *stack, const struct host_port *port);
/* Returns the link in this namespace that @link is stacked on. */
const struct host_link *stack_parent(const struct host *host, const struct host_link *link);
const struct host_link *stack_first_member(const struct stack *stack,
					   const struct host_link *master);
const struct host_link *stack_next_member(const struct stack *stack,
					  const struct host_link *member);

/* Follows the parents of @link as far as they are in this namespace, and returns the last one. */
const struct host_link *stack_lowest(const struct host *host, const struct host_link *link);

#define STACK_FOR_EACH_PATH(path, stack, link)                                        \
	for (const struct stack_path *(path) = stack_first_path(stack, link); (path); \
	     (path) = stack_next_path(stack, path))

/* Returns the last step of @path, which is at the port's own netdev. */
const struct stack_path *stack_bottom(const struct stack *stack, const struct stack_path *path);

/* True if @link is stacked on a netdev in another namespace, below which nothing is visible. */
bool stack_leaves_namespace(const struct stack *stack, const struct host_link *link);

/* Returns the state of one netdev by itself, and sets @reason unless it is active. */
int32_t stack_link_state(const struct host_link *link, enum reason *reason);

/* Returns the port's entry for the GID in an IPoIB link's hardware address, or NULL. */
const struct host_gid *stack_ipoib_gid(const struct host_link *link, const struct host_port *port);

/* The parts of the host that an answer is made from. Any member may be NULL. */
struct match {
	const struct host_address *address;
	const struct host_link *link;
	const struct host_device *device;
	const struct host_port *port;
	const struct stack_path *path;
	const struct host_gid *gid;
};

struct match match_of_path(const struct stack_path *path, const struct host_address *address);
/*
 * Finds the parts of the host that @answer was made from, in a stack from stack_of_map(). The GID
 * entry is left NULL.
 */
struct match match_of_answer(const struct stack *stack, const struct rdmamap_answer *answer);

/* Returns the bond or bridge that @match's netdev belongs to if it is excluded, or else NULL. */
const struct host_link *match_excluded_master(const struct stack *stack, const struct match *match);

#endif
