/* SPDX-License-Identifier: BSD-2-Clause */
/* The public functions that find the port through which a peer is reached. */
#include <stdlib.h>
#include <sys/param.h>

#include "lib/handle.h"
#include "query/run.h"
#include "snapshot/reason.h"
#include "util/cancel.h"

struct rdmamap_router {
	struct rdmamap *map;
	struct rtnl rtnl;
	uint64_t netns; /* the network namespace of the netlink socket */
	route_list results;
	struct rdmamap_why why;
};

int rdmamap_router_open(struct rdmamap *map, struct rdmamap_router **router)
{
	CANCEL_DEFER();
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
	CANCEL_DEFER();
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

/* On success the handle is locked. */
static int begin(struct rdmamap_router *router)
{
	const struct handle_state *state = router->map->state;
	struct error error;
	const int err = handle_lock(router->map, &error);

	if (err)
		return why_fail(&router->why, err, REASON_NO_MAP, "%s", error.text);
	if ((state->page ? state->page->netns : router->map->netns) == router->netns ||
	    (state->snapshot.header->flags & SNAPSHOT_REPLAY))
		return 0;
	handle_unlock(router->map);
	return why_fail(
		&router->why, -EXDEV, REASON_NO_MAP,
		"the map describes another network namespace than the router was opened in");
}

/* Unlocks the handle, and stores the first @count results. */
static void finish(struct rdmamap_router *router, struct rdmamap_answer *answers,
		   size_t answer_size, struct rdmamap_hop *hops, size_t hop_size, size_t count)
{
	handle_unlock(router->map);
	for (size_t i = 0; i < count; i++) {
		const struct route_result *found = &router->results.items[i];

		sized_write((char *)answers + i * answer_size, answer_size, &found->answer,
			    sizeof(found->answer));
		if (hops)
			sized_write((char *)hops + i * hop_size, hop_size, &found->hop,
				    sizeof(found->hop));
	}
}

int rdmamap_route_sized(struct rdmamap_router *router, const struct sockaddr *peer,
			const struct sockaddr *from, const struct rdmamap_filter *filter,
			size_t filter_size, struct rdmamap_answer *answers, size_t answer_size,
			struct rdmamap_hop *hops, size_t hop_size, size_t count)
{
	pthread_testcancel();
	CANCEL_DEFER();
	struct route_question question = { .wants_macs = hops != NULL };

	if (!router)
		return -EINVAL;
	router->why.reason[0] = router->why.message[0] = '\0';

	int result = count && !answers ? -EINVAL
				       : read_question(&question, peer, from, filter, filter_size);

	if (result || (result = begin(router)))
		return result;
	result = route_run(&router->rtnl, &router->map->state->snapshot, &question,
			   &router->results, &router->why);
	finish(router, answers, answer_size, hops, hop_size, MIN(count, (size_t)MAX(result, 0)));
	return result;
}

int rdmamap_route_select_sized(struct rdmamap_router *router, const char *peer, const char *from,
			       const char *const *terms, uint32_t flags,
			       struct rdmamap_answer *answers, size_t answer_size,
			       struct rdmamap_hop *hops, size_t hop_size, size_t count)
{
	pthread_testcancel();
	CANCEL_DEFER();
	struct selector filters = { 0 };
	const struct route_request request = { peer, from, &filters, flags & RDMAMAP_ALL_RAILS };
	size_t kept = 0;

	if (!router)
		return -EINVAL;
	router->why.reason[0] = router->why.message[0] = '\0';
	if (!peer || (count && !answers))
		return -EINVAL;
	if (flags & ~(uint32_t)(RDMAMAP_ANY_STATE | RDMAMAP_ALL_RAILS))
		return -EOPNOTSUPP;

	int result = selector_set_all(&filters, terms, &router->why);

	if (result || (result = begin(router)))
		return result;
	result = selector_route(&router->rtnl, &router->map->state->snapshot, &request,
				&router->results, &router->why);
	for (int i = 0; i < result; i++)
		if (answer_is_active(&router->results.items[i].answer) ||
		    (flags & RDMAMAP_ANY_STATE))
			router->results.items[kept++] = router->results.items[i];
	finish(router, answers, answer_size, hops, hop_size, MIN(count, kept));
	return result < 0 ? result : (int)kept;
}

void rdmamap_route_why_sized(const struct rdmamap_router *router, struct rdmamap_why *why,
			     size_t why_size)
{
	static const struct rdmamap_why no_router = { "no-map",
						      "bad argument: the router is NULL" };

	sized_write(why, why_size, router ? &router->why : &no_router, sizeof(no_router));
}
