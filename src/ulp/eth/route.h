/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's route, with the type and MTU that a frame needs and rdmamap_route() leaves out. */
#ifndef ULP_ETH_ROUTE_H
#define ULP_ETH_ROUTE_H

#include <rdmamap.h>

#include "kernel/rtnl.h"
#include "util/address.h"

struct eth_route {
	uint8_t type; /* RTN_* */
	int32_t ifindex;
	int32_t mtu;		    /* or 0 */
	struct ip_address source;   /* the kernel's choice, if it had one to make */
	struct ip_address next_hop; /* the gateway, of either family, or the destination */
};

/* @source may have no family, and @ifindex may be 0. */
int eth_route_get(struct rtnl *rtnl, const struct ip_address *destination,
		  const struct ip_address *source, int32_t ifindex, struct eth_route *route,
		  struct rdmamap_why *why);

#endif
