/* SPDX-License-Identifier: BSD-2-Clause */
/* The next hop's MAC, from the kernel's neighbour table. */
#ifndef ULP_ETH_NEIGHBOUR_H
#define ULP_ETH_NEIGHBOUR_H

#include "ulp/eth/link.h"

struct eth_neighbour_query {
	struct rtnl *rtnl;
	const struct eth_link *link;
	struct ip_address source;
	struct ip_address next_hop;
	uint32_t resolve_ms; /* with 0, nothing is sent */
	int cancel_state;    /* for the wait. A thread that is cancelled there closes rtnl */
};

/* Fails with -EHOSTUNREACH if the MAC is not known in time. */
int eth_neighbour_find(const struct eth_neighbour_query *query, uint8_t mac[RDMAMAP_ETH_MAC_BYTES],
		       struct rdmamap_why *why);

#endif
