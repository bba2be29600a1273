/* SPDX-License-Identifier: BSD-2-Clause */
/* The search for an Ethernet path. librdmamap-ulp and rdma-mapctl each supply their own map. */
#ifndef ULP_ETH_PATH_H
#define ULP_ETH_PATH_H

#include "ulp/eth/link.h"

struct eth_map {
	void *context;
	/*
	 * These work like rdmamap_lookup() for one answer, and like rdmamap_why() without a filter.
	 */
	int (*lookup)(void *context, const struct sockaddr *address,
		      const struct rdmamap_filter *filter, struct rdmamap_answer *best);
	void (*why)(void *context, const struct sockaddr *address, struct rdmamap_why *why);
	/*
	 * The netdevs of a recording, or NULL for this host. A recording has no routes, so the
	 * request must name a source, and its destination can only be a group.
	 */
	const struct eth_links *recorded;
};

struct eth_found {
	struct rdmamap_eth_path path;
	struct rdmamap_answer answer;
	struct rdmamap_why why;
};

/* Like rdmamap_eth_path_find(). After a failure, only @found->why is valid. */
int eth_path_find(const struct eth_map *map, const struct rdmamap_eth_request *request,
		  struct eth_found *found);

#endif
