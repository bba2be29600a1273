/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the local answers that reach a peer, by asking the kernel for routes as rdma_cm would. */
#include "route/route.h"

#include "kernel/fib.h"
#include "snapshot/reason.h"

struct route_search {
	struct rtnl *rtnl;
	const struct snapshot *snapshot;
	const struct route_question *question;
	route_list *results;
	struct rdmamap_why *why; /* the first reason found for having no active answer */
	bool has_active;
	bool failed;
};

static bool wants_all_rails(const struct route_search *search)
{
	return search->question->lookup.filter.flags & RDMAMAP_ALL_RAILS;
}

static bool has_rail(const struct route_search *search, const struct rdmamap_answer *answer)
{
	ARRAY_FOR_EACH(result, *search->results)
		if (result->answer.ifindex == answer->ifindex &&
		    answer_same_port(&result->answer, answer))
			return true;
	return false;
}

static void describe_hop(const struct route_search *search, const struct fib_route *route,
			 struct rdmamap_hop *hop)
{
	const struct ip_address *next =
		route->gateway.family ? &route->gateway : &search->question->peer;
	struct mac_address mac;

	hop->ifindex = route->ifindex;
	hop->local = route->type == RTN_LOCAL;
	ip_format(&route->gateway, hop->gateway);
	if (!search->question->wants_macs || hop->local)
		return;

	const int err = fib_find_neighbour(search->rtnl, route->ifindex, next, &mac);

	hop->next_hop_failed = err == -EHOSTDOWN;
	if (err)
		return;
	hop->next_hop_len = (uint8_t)mac.length;
	memcpy(hop->next_hop_bytes, mac.bytes, mac.length);
	mac_format(mac.bytes, mac.length, hop->next_hop_mac);
}

static const char *netdev_name(const struct route_search *search, int32_t ifindex)
{
	const struct lookup by_index = { .filter.ifindex = ifindex };
	const struct rdmamap_answer *answer = lookup_anything(search->snapshot, &by_index);

	return answer ? answer->netdev : "another netdev";
}

static void explain_source(struct route_search *search, const struct lookup *lookup)
{
	const struct lookup here = { .address = lookup->address, .scope = lookup->scope };
	const struct lookup anywhere = { .address = lookup->address };
	const struct rdmamap_answer *elsewhere =
		lookup_anything(search->snapshot, &here)
			? NULL
			: lookup_anything(search->snapshot, &anywhere);

	if (elsewhere)
		why_set(search->why, REASON_SOURCE_ELSEWHERE,
			"The route to %s leaves through %s, but its source %s is on %s, and "
			"rdma_cm needs both on one netdev. Fix the route's source, or add a rule "
			"for that source.",
			IP_TEXT(&search->question->peer), netdev_name(search, lookup->scope),
			elsewhere->address, elsewhere->netdev);
	else
		why_of_lookup(search->why, search->snapshot, lookup);
}

/* Adds the answers of the route's source on the route's netdev. */
static void add_route(struct route_search *search, const struct fib_route *route)
{
	struct lookup lookup = search->question->lookup;

	lookup.address = route->source;
	lookup.scope = route->ifindex;

	LOOKUP_FOR_EACH(answer, search->snapshot, &lookup) {
		if (wants_all_rails(search) && has_rail(search, answer))
			continue;

		struct route_result *result = ARRAY_ADD(*search->results);

		if (!result) {
			search->failed = true;
			return;
		}
		result->answer = *answer;
		if (ip_is_link_local(&route->source))
			result->answer.ambiguous = 0;
		describe_hop(search, route, &result->hop);
		search->has_active |= answer_is_active(answer);
	}
	if (!search->has_active && !search->why->reason[0])
		explain_source(search, &lookup);
}

static void no_route(struct route_search *search, const struct fib_flow *flow, int err)
{
	if (search->why->reason[0])
		return;
	why_set(search->why, REASON_NO_ROUTE,
		"There is no route to %s%s%s (%s). See: ip route get %s", IP_TEXT(&flow->peer),
		flow->source.family ? " from " : "", IP_TEXT(&flow->source),
		err == -EINVAL ? "a blackhole, or an address that cannot be routed"
			       : strerror(-err),
		IP_TEXT(&flow->peer));
}

/* The route to a local peer names lo, but rdma_cm uses the netdev that has the peer's address. */
static void place_local_peer(const struct route_search *search, struct fib_route *route)
{
	const struct lookup peer = { .address = search->question->peer,
				     .scope = search->question->peer_scope };
	const struct rdmamap_answer *owner = lookup_anything(search->snapshot, &peer);
	const struct lookup source = { .address = route->source,
				       .scope = owner ? owner->ifindex : 0 };

	route->ifindex = source.scope;
	if (!owner || !route->source.family || !lookup_anything(search->snapshot, &source))
		route->source = peer.address;
}

static void try_kernels_choice(struct route_search *search)
{
	const struct fib_flow flow = { .peer = search->question->peer,
				       .ifindex = search->question->peer_scope };
	struct fib_route route;
	int err = fib_ask(search->rtnl, &flow, &route);

	if (!err && route.type == RTN_LOCAL)
		place_local_peer(search, &route);
	if (!err && (!route.source.family || ip_is_unspecified(&route.source)))
		err = -EADDRNOTAVAIL;
	if (err)
		no_route(search, &flow, err);
	else
		add_route(search, &route);
}

/* Asks for the route from @source. Binding to a source also fixes the outgoing netdev. */
static void try_source(struct route_search *search, const struct rdmamap_answer *source)
{
	const struct fib_flow flow = { .peer = search->question->peer,
				       .source = answer_address(source),
				       .ifindex = source->ifindex };
	struct fib_route route;
	int err = fib_ask(search->rtnl, &flow, &route);

	if (!err && flow.peer.family == AF_INET && route.type != RTN_LOCAL &&
	    !route.gateway.family && !ip_is_multicast(&flow.peer) &&
	    !answer_subnet_has(source, &flow.peer) && !fib_has_entry(search->rtnl, &flow))
		err = -ENETUNREACH;
	if (err) {
		no_route(search, &flow, err);
		return;
	}
	if (route.type == RTN_LOCAL)
		route.ifindex = source->ifindex;
	add_route(search, &route);
}

static bool is_satisfied(const struct route_search *search)
{
	return search->failed || (search->has_active && !wants_all_rails(search));
}

static bool picks_a_rail(const struct lookup *lookup)
{
	const struct rdmamap_filter *filter = &lookup->filter;

	return filter->netdev || filter->label || filter->device || filter->ifindex ||
	       filter->mac || filter->gid || filter->port || filter->transport ||
	       lookup->subnet.family || lookup->accepts;
}

static void try_given_source(struct route_search *search)
{
	const struct route_question *question = search->question;
	const struct lookup from = {
		.address = question->from,
		.scope = question->from_scope ? question->from_scope : question->peer_scope,
		.filter.flags = LOOKUP_EVERYTHING,
	};
	struct lookup_cursor cursor = lookup_start(search->snapshot, &from);
	const struct rdmamap_answer *first = lookup_next(&cursor);
	const bool any_netdev = wants_all_rails(search) || picks_a_rail(&question->lookup);

	if (!first) {
		why_of_lookup(search->why, search->snapshot, &from);
		return;
	}
	/* A bind picks the best answer's port, whether or not a route leaves from there. */
	for (const struct rdmamap_answer *source = first; source && !is_satisfied(search);
	     source = lookup_next(&cursor))
		if (!has_rail(search, source) && (any_netdev || answer_same_port(source, first)))
			try_source(search, source);
}

static void try_rails(struct route_search *search, bool in_peers_subnet)
{
	const struct ip_address *peer = &search->question->peer;
	struct lookup_cursor cursor = lookup_start(search->snapshot, &search->question->lookup);

	for (const struct rdmamap_answer *source;
	     !is_satisfied(search) && (source = lookup_next(&cursor));) {
		const struct ip_address address = answer_address(source);
		const int32_t scope = search->question->peer_scope;

		if (address.family == peer->family && (!scope || scope == source->ifindex) &&
		    ip_is_link_local(&address) == ip_is_link_local(peer) &&
		    answer_subnet_has(source, peer) == in_peers_subnet && !has_rail(search, source))
			try_source(search, source);
	}
}

static void search_routes(struct route_search *search)
{
	const struct route_question *question = search->question;
	const bool try_others = wants_all_rails(search) || picks_a_rail(&question->lookup);

	if (question->from.family) {
		try_given_source(search);
		return;
	}
	if (!ip_is_link_local(&question->peer) || question->peer_scope)
		try_kernels_choice(search);
	else if (!try_others)
		why_set(search->why, REASON_NO_SCOPE,
			"%s is link-local, and could be on any link. "
			"Name one: %s%%NETDEV",
			IP_TEXT(&question->peer), IP_TEXT(&question->peer));
	if (try_others) {
		try_rails(search, true);
		try_rails(search, false);
	}
	if (!search->has_active && !search->why->reason[0])
		why_set(search->why, REASON_NO_ROUTE,
			"No rail that matches the filters has a route to %s.",
			IP_TEXT(&question->peer));
}

/* This sort is stable, so that the kernel's choice stays ahead of equally good answers. */
static void put_active_first(route_list *results)
{
	for (size_t i = 1; i < results->count; i++) {
		for (size_t j = i;
		     j && results->items[j].answer.state < results->items[j - 1].answer.state;
		     j--) {
			const struct route_result better = results->items[j];

			results->items[j] = results->items[j - 1];
			results->items[j - 1] = better;
		}
	}
}

int route_run(struct rtnl *rtnl, const struct snapshot *snapshot,
	      const struct route_question *question, route_list *results, struct rdmamap_why *why)
{
	struct route_search search = { rtnl, snapshot, question, results, why, false, false };

	results->count = 0;
	why->reason[0] = why->message[0] = '\0';
	if (question->from.family && question->from.family != question->peer.family) {
		why_set(why, REASON_NO_ROUTE,
			"the source %s and the peer %s are of different families",
			IP_TEXT(&question->from), IP_TEXT(&question->peer));
		return -EINVAL;
	}
	if (snapshot->header->flags & SNAPSHOT_REPLAY)
		why_set(why, REASON_NO_ROUTE,
			"Routes cannot be looked up for a recorded host, because only "
			"its kernel can choose them. Run this on the host itself.");
	else
		search_routes(&search);
	put_active_first(results);
	if (search.has_active)
		why->reason[0] = why->message[0] = '\0';
	return search.failed ? -ENOMEM : (int)results->count;
}
