/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs a selector, whose target may be a list, to get its answers or its routes. */
#ifndef QUERY_RUN_H
#define QUERY_RUN_H

#include "query/selector.h"
#include "route/route.h"

/* The selector for one member of a list of targets, and what it resolved to. */
struct selector_part {
	struct selector selector;
	struct selection selection;
	bool is_resolved; /* if false, nothing can match, and "why" explains that */
	struct rdmamap_why why;
};

typedef ARRAY(struct selector_part) selector_parts;

/*
 * Fills an empty @parts with a part for each member of the target, or with one part if there is no
 * target. Free it even after a failure. Returns 0, -EINVAL with @why set, or -ENOMEM.
 */
int selector_resolve_parts(const struct selector *selector, const struct snapshot *snapshot,
			   selector_parts *parts, struct rdmamap_why *why);
/* True if one of the first @count parts selects @row. */
bool selector_parts_match(const selector_parts *parts, size_t count,
			  const struct snapshot_row *row);

/*
 * Fills an empty @answers with the answers of each member in turn, best first and without repeats.
 * Sets @why unless every member has an active answer. With @unmapped, addresses that have no port
 * are listed too. Returns what selector_resolve_parts() returns.
 */
int selector_run(const struct selector *selector, const struct snapshot *snapshot, bool unmapped,
		 answer_list *answers, struct rdmamap_why *why);

/*
 * Like selector_run(), but gives only the best answer of each member. With @gaps, a member of a
 * list that has no answer gets a cleared one.
 */
int selector_run_best(const struct selector *selector, const struct snapshot *snapshot, bool gaps,
		      answer_list *answers, struct rdmamap_why *why);

/* Sets @why if @answers are active on fewer than @expected ports. */
void answers_expect(const answer_list *answers, int64_t expected, struct rdmamap_why *why);

/* A question about a route, in the user's own text. */
struct route_request {
	const char *peer;
	const char *from; /* may be NULL */
	const struct selector *filters;
	bool all;
};

/* Like route_run(), but gives at most one result unless request->all is set. */
int selector_route(struct rtnl *rtnl, const struct snapshot *snapshot,
		   const struct route_request *request, route_list *results,
		   struct rdmamap_why *why);

#endif
