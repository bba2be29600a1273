/* SPDX-License-Identifier: BSD-2-Clause */
/* Asks the kernel for the route to a peer, and for the MAC of a neighbour. No packet is sent. */
#ifndef KERNEL_FIB_H
#define KERNEL_FIB_H

#include "kernel/rtnl.h"
#include "util/address.h"

struct fib_flow {
	struct ip_address peer;
	struct ip_address source; /* optional */
	int32_t ifindex;	  /* the outgoing netdev, or 0 for any */
	bool as_udp;		  /* route like this user's UDP socket, not like rdma_cm */
};

struct fib_route {
	struct ip_address source;
	struct ip_address gateway; /* of either family (RFC 8950), or none */
	int32_t ifindex;
	int32_t mtu;  /* 0 if the route sets none */
	uint8_t type; /* RTN_* */
};

/* Looks up the route for @flow. Returns 0 or the kernel's negative errno. */
int fib_ask(struct rtnl *rtnl, const struct fib_flow *flow, struct fib_route *route);

/*
 * True if a routing table has an entry for @flow. fib_ask() cannot tell: when it is given a netdev,
 * IPv4 assumes that a peer with no route is on that link.
 */
bool fib_has_entry(struct rtnl *rtnl, const struct fib_flow *flow);

/*
 * Finds the MAC that the kernel would use for @address. Fails with -EHOSTDOWN if the neighbour did
 * not answer, -EINPROGRESS while the kernel is still asking, and -ENOENT if there is no entry.
 */
int fib_find_neighbour(struct rtnl *rtnl, int32_t ifindex, const struct ip_address *address,
		       struct mac_address *mac);

#endif
