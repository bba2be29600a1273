/* SPDX-License-Identifier: BSD-2-Clause */
/* The search for a path, for the library and for rdma-mapctl, which has a map of its own. */
#ifndef ULP_ETH_PATH_H
#define ULP_ETH_PATH_H

#include "ulp/eth/link.h"

struct eth_map {
	void *context;
	/* As rdmamap_lookup() for one answer, and rdmamap_why() without a filter. */
	int (*lookup)(void *context, const struct sockaddr *address,
		      const struct rdmamap_filter *filter, struct rdmamap_answer *best);
	void (*why)(void *context, const struct sockaddr *address, struct rdmamap_why *why);
	/* NULL for this host. A recording has no routes: name a source, and only a group. */
	const struct eth_links *recorded;
};

struct eth_found {
	struct rdmamap_eth_path path;
	struct rdmamap_answer answer;
	struct rdmamap_why why;
};

/* As rdmamap_eth_path_find(). After a failure only @found->why means anything. */
int eth_path_find(const struct eth_map *map, const struct rdmamap_eth_request *request,
		  struct eth_found *found);

#endif
