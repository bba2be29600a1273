/* SPDX-License-Identifier: BSD-2-Clause */
/* Netdevs, as the kernel describes them at this moment. */
#ifndef ULP_ETH_LINK_H
#define ULP_ETH_LINK_H

#include <rdmamap/eth.h>

#include "kernel/rtnl.h"
#include "util/address.h"
#include "util/array.h"

struct eth_link {
	int32_t ifindex;
	int32_t parent;	       /* or 0 */
	int32_t active_member; /* a bond's, or 0 */
	int32_t mtu;
	int32_t ipv6_mtu; /* or 0 */
	uint16_t type;	  /* ARPHRD_* */
	bool up;
	bool carrier;
	bool parent_hidden;	    /* it is in another namespace */
	bool filters_vlans;	    /* a bridge that adds and strips tags */
	bool routes;		    /* an ipvlan in an L3 mode */
	struct rdmamap_eth_tag tag; /* a VLAN's */
	struct mac_address mac;
	struct mac_address broadcast;
	char name[RDMAMAP_NETDEV_SIZE];
	char kind[32]; /* empty for hardware */
};

typedef ARRAY(int32_t) eth_ifindexes;

/* Where netdevs are read from: the kernel, or a recording. */
struct eth_links {
	void *context;
	/* A VLAN's tag gets what its egress map gives the socket priority @priority. */
	int (*read)(void *context, int32_t ifindex, uint32_t priority, struct eth_link *link);
	/* Lists the members of a bridge, bond or team. Free @members->items after a failure too. */
	int (*members)(void *context, int32_t master, eth_ifindexes *members);
};

struct eth_links eth_links_of_kernel(struct rtnl *rtnl);

#endif
