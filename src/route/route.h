/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the local answers that reach a peer, for the library, the daemon and rdma-mapctl. */
#ifndef ROUTE_ROUTE_H
#define ROUTE_ROUTE_H

#include "kernel/rtnl.h"
#include "snapshot/lookup.h"

struct route_question {
	struct ip_address peer;
	struct ip_address from; /* optional */
	int32_t peer_scope;
	int32_t from_scope;
	struct lookup lookup; /* conditions on the answers, and the flags */
	bool wants_macs;
};

struct route_result {
	struct rdmamap_answer answer;
	struct rdmamap_hop hop;
};

typedef ARRAY(struct route_result) route_list;

/*
 * Replaces @results with the answers, best first, and sets @why unless one of them is active. @rtnl
 * must be a socket in the snapshot's namespace. Returns the number of results, -ENOMEM, or -EINVAL
 * with @why set.
 */
int route_run(struct rtnl *rtnl, const struct snapshot *snapshot,
	      const struct route_question *question, route_list *results, struct rdmamap_why *why);

#endif
