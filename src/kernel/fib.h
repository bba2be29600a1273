/* SPDX-License-Identifier: BSD-2-Clause */
/* Questions to the kernel's routing and neighbour tables. Nothing goes on the wire. */
#ifndef KERNEL_FIB_H
#define KERNEL_FIB_H

#include "kernel/rtnl.h"
#include "util/address.h"

struct fib_flow {
	struct ip_address peer;
	struct ip_address source; /* may be none */
	int32_t ifindex;	  /* the outgoing netdev; may be 0 */
	bool as_udp;		  /* as this user's UDP socket would ask; else as rdma_cm does */
};

struct fib_route {
	struct ip_address source;
	struct ip_address gateway; /* of either family (RFC 8950), or none */
	int32_t ifindex;
	int32_t mtu;  /* or 0 */
	uint8_t type; /* RTN_* */
};

/* A failure is the kernel's. */
int fib_ask(struct rtnl *rtnl, const struct fib_flow *flow, struct fib_route *route);

/* Given a netdev, IPv4 assumes that a peer with no route is on the link. This does not. */
bool fib_has_entry(struct rtnl *rtnl, const struct fib_flow *flow);

/*
 * Without a MAC that the kernel would use, it fails: -EHOSTDOWN if the kernel asked in vain,
 * -EINPROGRESS while it asks, and -ENOENT if it has no entry.
 */
int fib_find_neighbour(struct rtnl *rtnl, int32_t ifindex, const struct ip_address *address,
		       struct mac_address *mac);

#endif
