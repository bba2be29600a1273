/* SPDX-License-Identifier: BSD-2-Clause */
/* Questions to the kernel's routing and neighbour tables. Nothing goes on the wire. */
#ifndef KERNEL_FIB_H
#define KERNEL_FIB_H

#include "kernel/rtnl.h"
#include "rdmamap.h"
#include "util/address.h"

struct fib_flow {
	struct ip_address peer;
	struct ip_address source; /* may be none */
	int32_t ifindex;	  /* the outgoing netdev; may be 0 */
};

struct fib_route {
	struct ip_address source;
	struct ip_address gateway;
	int32_t ifindex;
	bool local;
};

/* As rdma_resolve_addr() would ask. A failure is the kernel's. */
int fib_ask(struct rtnl *rtnl, const struct fib_flow *flow, struct fib_route *route);

/* Given a netdev, IPv4 assumes that a peer with no route is on the link. This does not. */
bool fib_has_entry(struct rtnl *rtnl, const struct fib_flow *flow);

/* Fills in the hop's MAC, if the neighbour table of its netdev has one for @address. */
void fib_find_neighbour(struct rtnl *rtnl, const struct ip_address *address,
			struct rdmamap_hop *hop);

#endif
