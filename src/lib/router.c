/* SPDX-License-Identifier: BSD-2-Clause */
/* The library's route handle. */
#include <stdlib.h>

#include "lib/handle.h"
#include "route/route.h"
#include "snapshot/reason.h"

struct rdmamap_router {
	struct rdmamap *map;
	struct rtnl rtnl;
	uint64_t netns; /* the socket's */
	route_list results;
	struct rdmamap_why why;
};

int rdmamap_router_open(struct rdmamap *map, struct rdmamap_router **router)
{
	if (!map || !router)
		return -EINVAL;

	struct rdmamap_router *fresh = calloc(1, sizeof(*fresh));

	*router = NULL;
	if (!fresh)
		return -ENOMEM;
	fresh->map = map;

	int err = rtnl_open(&fresh->rtnl);

	if (!err)
		err = netns_identify(&fresh->netns);
	if (err)
		rdmamap_router_close(fresh);
	else
		*router = fresh;
	return err;
}

void rdmamap_router_close(struct rdmamap_router *router)
{
	if (!router)
		return;
	rtnl_close(&router->rtnl);
	free(router->results.items);
	free(router);
}

static int read_question(struct route_question *question, const struct sockaddr *peer,
			 const struct sockaddr *from, const struct rdmamap_filter *filter,
			 size_t filter_size)
{
	int err = peer ? ip_from_sockaddr(&question->peer, &question->peer_scope, peer) : -EINVAL;

	if (!err && from)
		err = ip_from_sockaddr(&question->from, &question->from_scope, from);
	if (!err && from && ip_is_unspecified(&question->from))
		question->from = (struct ip_address){ 0 };
	return err ? err : lookup_init(&question->lookup, NULL, filter, filter_size);
}

static int ask(struct rdmamap_router *router, const struct route_question *question)
{
	const struct handle_state *state = router->map->state;
	struct error error;
	int result = handle_lock(router->map, &error);

	if (result < 0) {
		why_set(&router->why, REASON_NO_MAP, "%s", error.text);
		return result;
	}
	if ((state->page ? state->page->netns : router->map->netns) == router->netns ||
	    (state->snapshot.header->flags & SNAPSHOT_REPLAY)) {
		result = route_run(&router->rtnl, &state->snapshot, question, &router->results,
				   &router->why);
	} else {
		why_set(&router->why, REASON_NO_MAP,
			"the map is of another network namespace than the routes");
		result = -EXDEV;
	}
	handle_unlock(router->map);
	return result;
}

int rdmamap_route_sized(struct rdmamap_router *router, const struct sockaddr *peer,
			const struct sockaddr *from, const struct rdmamap_filter *filter,
			size_t filter_size, struct rdmamap_answer *answers, size_t answer_size,
			struct rdmamap_hop *hops, size_t hop_size, size_t count)
{
	struct route_question question = { .wants_macs = hops != NULL };

	if (!router)
		return -EINVAL;
	router->why.reason[0] = router->why.message[0] = '\0';

	int result = count && !answers ? -EINVAL
				       : read_question(&question, peer, from, filter, filter_size);

	if (result == 0)
		result = ask(router, &question);
	for (size_t i = 0; result > 0 && i < count && i < (size_t)result; i++) {
		const struct route_result *found = &router->results.items[i];

		sized_write((char *)answers + i * answer_size, answer_size, &found->answer,
			    sizeof(found->answer));
		if (hops)
			sized_write((char *)hops + i * hop_size, hop_size, &found->hop,
				    sizeof(found->hop));
	}
	return result;
}

void rdmamap_route_why_sized(const struct rdmamap_router *router, struct rdmamap_why *why,
			     size_t why_size)
{
	static const struct rdmamap_why no_router = { "no-map",
						      "bad argument: the router is NULL" };

	sized_write(why, why_size, router ? &router->why : &no_router, sizeof(no_router));
}
