/* SPDX-License-Identifier: BSD-2-Clause */
/* Netdevs as the kernel describes them now, and what a stack of them does to a frame. */
#ifndef ULP_ETH_LINK_H
#define ULP_ETH_LINK_H

#include <rdmamap/eth.h>

#include "kernel/rtnl.h"
#include "util/address.h"
#include "util/array.h"

struct eth_link {
	int32_t ifindex;
	int32_t parent;	       /* 0 if there is none */
	int32_t active_member; /* a bond's active member, or 0 */
	int32_t mtu;
	int32_t ipv6_mtu; /* 0 if there is none */
	uint16_t type;	  /* ARPHRD_* */
	bool up;
	bool carrier;
	bool parent_hidden;	    /* the parent is in another namespace */
	bool filters_vlans;	    /* a bridge that adds and strips tags */
	bool routes;		    /* an ipvlan in an L3 mode */
	struct rdmamap_eth_tag tag; /* the tag that a VLAN adds */
	struct mac_address mac;
	struct mac_address broadcast;
	char name[RDMAMAP_NETDEV_SIZE];
	char kind[32]; /* empty for hardware */
};

typedef ARRAY(int32_t) eth_ifindexes;

/* Where netdevs are read from: the kernel, or a recording. */
struct eth_links {
	void *context;
	/*
	 * Reads a netdev. A VLAN's tag gets the priority to which its egress map sends the socket
	 * priority @priority.
	 */
	int (*read)(void *context, int32_t ifindex, uint32_t priority, struct eth_link *link);
	/* Lists the members of a bridge, bond or team. Free @members->items after a failure too. */
	int (*members)(void *context, int32_t master, eth_ifindexes *members);
};

struct eth_links eth_links_of_kernel(struct rtnl *rtnl);

struct eth_stack_query {
	struct eth_links links;
	const char *port_netdev; /* the RDMA port's own netdev, or "" */
	uint32_t priority;
	bool no_hidden_tags;
};

struct eth_stack {
	int32_t frame_ifindex; /* the highest netdev below all VLANs; -1 if it is hidden */
	int32_t mtu;	       /* the largest IP packet in a frame that carries its own tags */
	uint32_t tag_count;
	struct rdmamap_eth_tag tags[RDMAMAP_MAX_VLANS]; /* outermost first */
};

/*
 * Follows the netdevs below @top, to learn what they do to a frame. Fails with -EMEDIUMTYPE if
 * there is no Ethernet frame, or if members disagree on it.
 */
int eth_stack_walk(const struct eth_stack_query *query, const struct eth_link *top,
		   struct eth_stack *stack, struct rdmamap_why *why);

#endif
