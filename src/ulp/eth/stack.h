/* SPDX-License-Identifier: BSD-2-Clause */
/* What the netdevs below an address do to a frame on its way to the wire. */
#ifndef ULP_ETH_STACK_H
#define ULP_ETH_STACK_H

#include "ulp/eth/link.h"

struct eth_stack_query {
	struct eth_links links;
	const char *port_netdev; /* the RDMA port's own netdev, or "" */
	uint32_t priority;
	bool no_hidden_tags;
};

struct eth_stack {
	int32_t frame_ifindex; /* the highest netdev below all VLANs; -1 if it is hidden */
	int32_t mtu;	       /* of the IP packet in a frame that carries its own tags */
	uint32_t tag_count;
	struct rdmamap_eth_tag tags[RDMAMAP_MAX_VLANS]; /* outermost first */
};

/* Follows @top down. Fails with -EMEDIUMTYPE if there is no Ethernet frame, or not just one. */
int eth_stack_walk(const struct eth_stack_query *query, const struct eth_link *top,
		   struct eth_stack *stack, struct rdmamap_why *why);

#endif
