/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Opens and closes the kernel's listens so that they follow the plan, and retries those that fail.
 */
#include "listen/planner.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/clock.h"

#define FIRST_RETRY (50 * MILLISECOND)
#define LONGEST_RETRY (2 * SECOND)
#define LONGEST_DRAIN (100 * MILLISECOND)
#define NOT_TRIED 1 /* a status that only exists inside an update */

int planner_open(struct planner *planner, struct rdmamap *map, struct reporter reporter)
{
	*planner = (struct planner){ .copy.map = map,
				     .reporter = reporter,
				     .due = PLANNER_NEVER,
				     .retry_delay = FIRST_RETRY };
	return rdmamap_watch_open(map, &planner->watch);
}

void planner_close(struct planner *planner)
{
	rdmamap_watch_close(planner->watch);
	map_copy_free(&planner->copy);
}

static void update_within(struct planner *planner, int64_t delay)
{
	planner->due = MIN(planner->due, clock_now() + delay);
}

static void refresh_map(struct planner *planner)
{
	const int err = map_copy_refresh(&planner->copy);

	if (err && !planner->map_missed)
		reporter_say(&planner->reporter, err,
			     "There is no map (%s), so new addresses and failovers may be missed "
			     "until there is one. Check that rdma-mapd runs, and is of the same "
			     "release.",
			     strerror(-err));
	if (!err && planner->map_missed)
		reporter_say(&planner->reporter, 0, "Following the map again.");
	planner->map_missed = err != 0;
	/*
	 * The watch reports a daemon that is back. Nothing reports that memory or descriptors are
	 * free again.
	 */
	if (err && err != -ESTALE)
		update_within(planner, planner->retry_delay);
}

static bool tcp_port_is_taken(int family, uint16_t port)
{
	const struct ip_address any = { .family = family };
	const int probe = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_storage address;
	const socklen_t length = ip_to_sockaddr(&any, 0, port, &address);
	const int on = 1;

	if (probe < 0)
		return false;
	setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	if (family == AF_INET6)
		setsockopt(probe, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on));

	const bool taken = bind(probe, (struct sockaddr *)&address, length) && errno == EADDRINUSE;

	close(probe);
	return taken;
}

static uint32_t bit_of(int32_t family)
{
	return UINT32_C(1) << family;
}

/*
 * The kernel extends a wildcard listen to each new device. That fails on siw if a TCP server has
 * the port, and then no rdma_cm user on the host can use the device. So the TCP port is tested
 * first. If there is an iWARP device, our own listens are TCP sockets too, and the port is tested
 * only just before a wildcard listen is opened.
 */
static enum plan_mode choose_wildcards_mode(const struct planner *planner,
					    const struct listen_set *set, int32_t family)
{
	if (planner->copy.has_iwarp)
		return set->families_with_tcp & bit_of(family) ? PLAN_EACH_ADDRESS : PLAN_FEWEST;
	return tcp_port_is_taken(AF_INET, set->port) || tcp_port_is_taken(AF_INET6, set->port)
		       ? PLAN_EACH_ADDRESS
		       : PLAN_FEWEST;
}

const char *planner_advice(int status)
{
	switch (status) {
	case -EADDRINUSE:
		return "another program has the port; siw shares port numbers with TCP";
	case -EACCES:
		return "a port below 1024 needs CAP_NET_BIND_SERVICE";
	case -ENOENT:
		return UCMA_PATH " is missing; load rdma_ucm";
	case -ENXIO:
		return "the address has no active RDMA port; rdma-mapctl explain says why";
	case -EHOSTDOWN:
		return "the kernel binds the address to a device that is not active";
	default:
		return strerror(-status);
	}
}

static void report_status(const struct planner *planner, const struct listen_set *set,
			  const struct kernel_listen *listen)
{
	const char *where = PLAN_TEXT(&listen->item.target, set->port);
	const char *protocol = set->tcp ? "TCP" : "rdma_cm";
	char room[PLANNER_ADVICE_SIZE];

	if (listen->status)
		reporter_say(&planner->reporter, listen->status,
			     "Cannot listen on %s (%s) yet: %s.", where, protocol,
			     set->ops->advise ? set->ops->advise(set, listen, room)
					      : planner_advice(listen->status));
	else
		reporter_say(&planner->reporter, 0, "Listening on %s (%s).", where, protocol);
}

/*
 * The kernel picks a listen's device. In the middle of a failover it may pick one that is not
 * active.
 */
static bool on_active_device(const struct map_copy *copy, const struct kernel_listen *listen)
{
	if (listen->ibdev_index < 0 || !copy->live)
		return true;
	LOOKUP_FOR_EACH(answer, map_copy_rows(copy),
			LOOKUP_OF_ADDRESS(&listen->item.target.address))
		if (answer->ibdev_index == listen->ibdev_index && answer_is_active(answer))
			return true;
	return false;
}

static int open_listen(const struct planner *planner, struct listen_set *set,
		       struct kernel_listen *listen)
{
	const struct plan_target *target = &listen->item.target;
	struct sockaddr_storage address;
	const socklen_t length =
		ip_to_sockaddr(&target->address, target->scope, set->port, &address);
	const int err = set->ops->open(set, listen, &address, length);

	if (err || on_active_device(&planner->copy, listen))
		return err;
	set->ops->close(set, listen);
	listen->ibdev_index = -1;
	return -EHOSTDOWN;
}

bool planner_holds_back(const struct kernel_listen *listen)
{
	return !listen->item.usable && plan_is_wildcard(&listen->item.target);
}

static bool is_wildcard_on_iwarp(const struct planner *planner, const struct listen_set *set,
				 const struct kernel_listen *listen)
{
	return !set->tcp && planner->copy.has_iwarp && plan_is_wildcard(&listen->item.target);
}

static int try_listen(const struct planner *planner, struct listen_set *set,
		      struct kernel_listen *listen)
{
	if (planner_holds_back(listen) ||
	    (is_wildcard_on_iwarp(planner, set, listen) &&
	     tcp_port_is_taken(listen->item.target.address.family, set->port)))
		return -EADDRINUSE;
	return listen->item.usable ? open_listen(planner, set, listen) : -ENXIO;
}

static void open_missing(struct planner *planner, struct listen_set *set)
{
	ARRAY_FOR_EACH(listen, set->listens) {
		const int32_t before = listen->status;

		if (!before)
			continue;
		listen->status = try_listen(planner, set, listen);
		if (listen->status == -EADDRINUSE && is_wildcard_on_iwarp(planner, set, listen)) {
			set->families_with_tcp |= bit_of(listen->item.target.address.family);
			continue;
		}
		if (listen->status != before)
			report_status(planner, set, listen);
		if (listen->status && (listen->item.usable || planner_holds_back(listen)))
			update_within(planner, planner->retry_delay);
	}
}

/* A struct plan_item and a struct kernel_listen both begin with their target. */
static int compare_targets(const void *a, const void *b)
{
	return plan_compare(a, b);
}

/* Returns the index of the plan's item that keeps @listen as it is, or -1 if @listen must close. */
static ptrdiff_t place_in_plan(const struct plan *plan, const struct kernel_listen *listen)
{
	if (listen->broken || !plan->listens.count)
		return -1;

	const struct plan_item *item = bsearch(&listen->item, plan->listens.items,
					       plan->listens.count, sizeof(*item), compare_targets);

	if (!item || item->binding != listen->item.binding || item->usable != listen->item.usable)
		return -1;
	return item - plan->listens.items;
}

static bool must_wait_for_drain(struct listen_set *set, const struct plan *plan)
{
	bool closing = false;

	ARRAY_FOR_EACH(listen, set->listens)
		closing |= !listen->status && place_in_plan(plan, listen) < 0;
	if (closing && !set->ops->drain(set)) {
		if (!set->draining_since)
			set->draining_since = clock_now();
		if (clock_now() - set->draining_since < LONGEST_DRAIN)
			return true;
	}
	set->draining_since = 0;
	return false;
}

/* Closes the listens that the plan does not have, so that the port is free for the new ones. */
static int adopt_plan(const struct planner *planner, struct listen_set *set,
		      const struct plan *plan)
{
	const size_t count = plan->listens.count;
	struct kernel_listen *next = calloc(count + 1, sizeof(*next));

	if (!next)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		next[i] = (struct kernel_listen){ .item = plan->listens.items[i],
						  .status = NOT_TRIED,
						  .ibdev_index = -1 };
	ARRAY_FOR_EACH(listen, set->listens) {
		const ptrdiff_t place = place_in_plan(plan, listen);

		if (place >= 0) {
			next[place] = *listen;
		} else if (!listen->status) {
			set->ops->close(set, listen);
			reporter_say(&planner->reporter, 0, "Closed the listen on %s.",
				     PLAN_TEXT(&listen->item.target, set->port));
		}
	}
	free(set->listens.items);
	set->listens.items = next;
	set->listens.count = set->listens.capacity = count;
	return 0;
}

static bool is_listening(const struct listen_set *set)
{
	ARRAY_FOR_EACH(listen, set->listens)
		if (!listen->status)
			return true;
	return false;
}

/*
 * Without a map, no addresses can replace the wildcard, so the wildcard stays in the plan but is
 * held back. If it is listening already it stays up, since the TCP socket on the port is then siw's
 * own.
 */
static int plan_wildcard(struct plan *plan, const struct planner *planner,
			 const struct listen_set *set, int32_t family)
{
	const struct plan_target wildcard = { .address.family = family };

	if (!plan_overlaps(&set->wanted, &wildcard))
		return 0;

	const enum plan_mode mode = choose_wildcards_mode(planner, set, family);

	if (mode != PLAN_EACH_ADDRESS || map_copy_is_loaded(&planner->copy))
		return plan_make(plan, &planner->copy, &wildcard, mode);
	return ARRAY_APPEND(plan->listens, { wildcard, is_listening(set), 0 });
}

static int make_plan(struct plan *plan, const struct planner *planner, const struct listen_set *set)
{
	if (set->tcp || !plan_is_wildcard(&set->wanted))
		return plan_make(plan, &planner->copy, &set->wanted,
				 set->tcp ? PLAN_AS_GIVEN : PLAN_FEWEST);

	const int err = plan_wildcard(plan, planner, set, AF_INET);

	return err ? err : plan_wildcard(plan, planner, set, AF_INET6);
}

static void follow_plan(struct planner *planner, struct listen_set *set)
{
	struct plan plan = { 0 };
	const int err = make_plan(&plan, planner, set);

	set->digest = planner->copy.digest;
	if (!err && must_wait_for_drain(set, &plan))
		update_within(planner, MILLISECOND);
	else if (err || adopt_plan(planner, set, &plan))
		update_within(planner, planner->retry_delay);
	else
		open_missing(planner, set);
	free(plan.listens.items);
}

static void forget_tcp_if_gone(struct listen_set *set, int32_t family)
{
	if ((set->families_with_tcp & bit_of(family)) && !tcp_port_is_taken(family, set->port))
		set->families_with_tcp &= ~bit_of(family);
}

static void update_set(struct planner *planner, struct listen_set *set)
{
	forget_tcp_if_gone(set, AF_INET);
	forget_tcp_if_gone(set, AF_INET6);

	const uint32_t known = set->families_with_tcp;

	follow_plan(planner, set);
	/*
	 * A TCP server has blocked a wildcard listen, so plan again with a listen on each address.
	 */
	if (set->families_with_tcp != known)
		follow_plan(planner, set);
}

void planner_update(struct planner *planner)
{
	struct listen_set *set;

	planner->due = PLANNER_NEVER;
	refresh_map(planner);
	LIST_FOREACH(set, &planner->sets, link)
		update_set(planner, set);
	planner->retry_delay = planner->due == PLANNER_NEVER
				       ? FIRST_RETRY
				       : MIN(2 * planner->retry_delay, LONGEST_RETRY);
}

bool planner_read_watch(struct planner *planner)
{
	bool changed = rdmamap_watch_read(planner->watch) > 0;
	const struct listen_set *set;

	/* A plan may have been made from a map that came and went between two reads. */
	refresh_map(planner);
	LIST_FOREACH(set, &planner->sets, link)
		changed |= set->digest != planner->copy.digest;
	if (changed) {
		planner->retry_delay = FIRST_RETRY;
		update_within(planner, 0);
	}
	return changed;
}

void planner_mark_broken(struct planner *planner, struct kernel_listen *listen)
{
	listen->broken = true;
	update_within(planner, 0);
}

static bool reaches_iwarp(const struct map_copy *copy, const struct plan_target *target)
{
	if (plan_is_wildcard(target))
		return copy->has_iwarp;
	LOOKUP_FOR_EACH(best, map_copy_rows(copy), LOOKUP_OF_ADDRESS(&target->address))
		return best->transport == RDMAMAP_TRANSPORT_IWARP;
	return false;
}

void planner_set_tos(struct planner *planner, struct listen_set *set, uint8_t tos)
{
	if (tos == set->tos)
		return;
	set->tos = tos;
	ARRAY_FOR_EACH(listen, set->listens)
		listen->broken |= reaches_iwarp(&planner->copy, &listen->item.target);
	update_set(planner, set);
}

int planner_add(struct planner *planner, struct listen_set *set)
{
	const struct listen_set *other;
	int up = 0;

	LIST_FOREACH(other, &planner->sets, link)
		if (other->port == set->port && plan_overlaps(&other->wanted, &set->wanted))
			return -EEXIST;
	LIST_INSERT_HEAD(&planner->sets, set, link);
	refresh_map(planner);
	update_set(planner, set);
	ARRAY_FOR_EACH(listen, set->listens)
		up += !listen->status;
	return up;
}

void planner_remove(struct listen_set *set)
{
	ARRAY_FOR_EACH(listen, set->listens)
		if (!listen->status)
			set->ops->close(set, listen);
	free(set->listens.items);
	LIST_REMOVE(set, link);
}
