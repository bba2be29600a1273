/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Infers the rails of a host that declares none.
 *
 * Fabrics are ranked on the whole host, before any filter applies. The job gets the best fabric in
 * which the question leaves a port. So a filter can take ports away, but cannot add any.
 */
#include "rails/model.h"

#include <sys/param.h>

/* Healthy machines often have one or two unused cards, so those are not a dead fabric. */
#define FEWEST_DEAD_CARDS 3
/* A /8 must hold this many rails before a port outside it is taken for another network. */
#define FEWEST_IN_NETWORK 3

/* A fabric's ports are sorted into tiers. The job gets the first tier in which a port is left. */
enum tier {
	TIER_RAIL,
	TIER_OTHER_NETWORK,
	TIER_FRONT_END,
	TIER_BEHIND_PF,
	TIER_NONE, /* no port is left in any tier */
};

/* A port that should work but is idle. */
struct idle_port {
	struct rail_port *port;
	bool is_homeless; /* no working port of its model is on its network */
};

/* The standing of a port in one fabric. */
struct seat {
	struct rail_port *port;
	const struct rail_port *model; /* the working port whose rate it counts with, or NULL */
	enum tier tier;
	bool is_homeless;
};

struct election {
	struct rails *rails;
	struct sorted working; /* by fabric and model, with the fastest first */
	struct sorted fabrics; /* the first port of each fabric that works */
	ARRAY(struct idle_port) idle;
	ARRAY(struct seat) seats; /* of the fabric that was weighed last */
	bool knows_rates;
};

struct fabric {
	int64_t bandwidth;
	int64_t unsure_bandwidth; /* the part of @bandwidth that homeless ports add */
	size_t size;		  /* the number of ports in TIER_RAIL */
	size_t unsure_size;	  /* how many of those are homeless */
	/* These two are counted only if no port of the fabric works. */
	size_t addressed;    /* how many ports in TIER_RAIL are down and have an address */
	size_t cards;	     /* how many cards they are on, up to FEWEST_DEAD_CARDS */
	enum tier best_tier; /* the first tier in which the question leaves a port */
};

static bool is_working(const void *item)
{
	const struct rail_port *port = item;

	return port->usable && !port->is_withheld;
}

static bool is_missed(const struct rail_port *port)
{
	return !port->usable && port->is_missed && !port->is_withheld;
}

static bool belong_together(const struct rail_port *a, const struct rail_port *b)
{
	const bool knows_model = a->device->pci_device_id >= 0 || a->device->board_id[0];

	return port_shares_network(a, b) &&
	       (a->port->rate_mbps == b->port->rate_mbps || (knows_model && port_is_like(a, b)));
}

static int compare_networks(const struct rail_port *a, const struct rail_port *b)
{
	const int order = port_compare_networks(a, b);

	return order || host_port_works_without_address(a->port)
		       ? order
		       : COMPARE(a->usable->gid_type, b->usable->gid_type);
}

static int compare_rates(const struct rail_port *a, const struct rail_port *b)
{
	return COMPARE(b->port->rate_mbps, a->port->rate_mbps);
}

static int by_network_and_rate(const void *a, const void *b)
{
	const int order = compare_networks(a, b);

	return order ? order : compare_rates(a, b);
}

static int by_network_and_model(const void *a, const void *b)
{
	const int order = compare_networks(a, b);

	return order ? order : port_compare_models(a, b);
}

/* While fabrics are joined, each port points to an earlier one, and only the first to itself. */
static const struct rail_port *first_of_fabric(const struct rail_port *port)
{
	while (port->fabric != port)
		port = port->fabric;
	return port;
}

/* Joins the fabrics of the working ports that are neighbours in @order and belong together. */
static void join_neighbours(struct rails *rails, sorted_order order)
{
	struct sorted ports;

	rails->failed |= SORTED_BUILD(&ports, rails->ports, is_working, order) != 0;
	for (size_t i = 1; i < ports.count; i++) {
		const struct rail_port *a = first_of_fabric(ports.items[i - 1]);
		const struct rail_port *b = first_of_fabric(ports.items[i]);

		if (belong_together(ports.items[i - 1], ports.items[i]))
			rails->ports.items[MAX(a, b) - rails->ports.items].fabric = MIN(a, b);
	}
	sorted_free(&ports);
}

void fabric_group(struct rails *rails)
{
	ARRAY_FOR_EACH(port, rails->ports)
		port->fabric = is_working(port) ? port : NULL;
	join_neighbours(rails, by_network_and_rate);
	join_neighbours(rails, by_network_and_model);
	ARRAY_FOR_EACH(port, rails->ports)
		if (port->fabric)
			port->fabric = first_of_fabric(port);
}

static bool leads_fabric(const void *item)
{
	return ((const struct rail_port *)item)->fabric == item;
}

static int by_fabric(const void *a, const void *b)
{
	return COMPARE(((const struct rail_port *)a)->fabric,
		       ((const struct rail_port *)b)->fabric);
}

static int by_fabric_and_model(const void *a, const void *b)
{
	const int order = by_fabric(a, b);

	return order ? order : port_compare_models(a, b);
}

static int by_fabric_model_and_rate(const void *a, const void *b)
{
	const int order = by_fabric_and_model(a, b);

	return order ? order : compare_rates(a, b);
}

/* Returns the fastest port in the fabric of @first that is like @idle, or NULL. */
static const struct rail_port *find_model(const struct election *election,
					  const struct rail_port *idle,
					  const struct rail_port *first)
{
	struct rail_port key = *idle;

	key.fabric = first;

	struct sorted alike = sorted_find(election->working, &key, by_fabric_and_model);

	return sorted_take(&alike);
}

/*
 * True if a working port of the same model is on the idle port's network. The rate is not compared,
 * since a port that is down has none. Such a port has often forgotten its network too.
 */
static bool has_home(const struct election *election, const struct rail_port *idle)
{
	SORTED_FOR_EACH(const struct rail_port, first, election->fabrics)
		if (port_shares_network(idle, first) && find_model(election, idle, first))
			return true;
	return false;
}

/* True if @idle belongs to the fabric that has no working port and is led by @first. */
static bool is_stranded_with(const struct idle_port *idle, const struct rail_port *first)
{
	return idle->is_homeless && port_is_like(idle->port, first);
}

static void add_seat(struct election *election, struct rail_port *port,
		     const struct rail_port *model, bool is_homeless)
{
	const struct seat seat = { port, model, port->is_behind_pf ? TIER_BEHIND_PF : TIER_RAIL,
				   is_homeless };

	election->rails->failed |= ARRAY_APPEND(election->seats, seat) != 0;
}

/* In a fabric with no working port, @first is idle. */
static void seat_members(struct election *election, const struct rail_port *first)
{
	election->seats.count = 0;
	SORTED_FOR_EACH(struct rail_port, port, sorted_find(election->working, first, by_fabric))
		add_seat(election, port, port, false);
	ARRAY_FOR_EACH(idle, election->idle) {
		const bool may_join = first->fabric &&
				      (idle->is_homeless || port_shares_network(idle->port, first));
		const struct rail_port *model =
			may_join ? find_model(election, idle->port, first) : NULL;

		if (model || (!first->fabric && is_stranded_with(idle, first)))
			add_seat(election, idle->port, model, idle->is_homeless);
	}
}

/*
 * If most ports have a default route, the fabric is routed, and that route does not mark a front
 * end.
 */
static void demote_front_end(const struct election *election)
{
	size_t holders = 0;
	size_t all = 0;

	ARRAY_FOR_EACH(seat, election->seats) {
		all += seat->tier == TIER_RAIL;
		holders += seat->tier == TIER_RAIL && seat->port->has_default_route;
	}
	ARRAY_FOR_EACH(seat, election->seats)
		if (seat->tier == TIER_RAIL && seat->port->has_default_route && 2 * holders <= all)
			seat->tier = TIER_FRONT_END;
}

/* Returns the first byte of a RoCE rail's address, which names its /8, or -1. */
static int32_t network_of(const struct seat *seat)
{
	if (seat->tier != TIER_RAIL || seat->port->kind != PORT_ROCE || !seat->port->address)
		return -1;
	return seat->port->address->address_bytes[0];
}

static void demote_other_networks(const struct election *election)
{
	uint16_t counts[UINT8_MAX + 1] = { 0 };
	int32_t commonest = 0;
	size_t all = 0;

	ARRAY_FOR_EACH(seat, election->seats) {
		const int32_t network = network_of(seat);

		if (network >= 0 && ++counts[network] > counts[commonest])
			commonest = network;
		all += network >= 0;
	}
	if (counts[commonest] < FEWEST_IN_NETWORK || 2 * (size_t)counts[commonest] <= all)
		return;
	ARRAY_FOR_EACH(seat, election->seats)
		if (network_of(seat) >= 0 && network_of(seat) != commonest)
			seat->tier = TIER_OTHER_NETWORK;
}

static int64_t bandwidth_of(const struct election *election, const struct seat *seat)
{
	if (!seat->model || seat->port->is_behind_pf)
		return 0;
	return election->knows_rates
		       ? MAX(seat->model->port->rate_mbps, seat->port->port->rate_mbps)
		       : 1;
}

static bool is_first_of_card(const struct election *election, const struct seat *seat)
{
	const struct host_device *device = seat->port->device;

	for (const struct seat *other = election->seats.items; other < seat; other++)
		if (other->tier == TIER_RAIL &&
		    (other->port->device == device ||
		     host_same_card(device->pci, other->port->device->pci)))
			return false;
	return true;
}

/*
 * A port that is down cannot show whether it meets a filter such as --min-rate. So it keeps its
 * tier in play only if no working port of that tier fails the filters.
 */
static enum tier find_best_tier(const struct election *election)
{
	for (enum tier tier = TIER_RAIL; tier < TIER_NONE; tier++) {
		bool has_fault = false;
		bool has_rejected = false;

		ARRAY_FOR_EACH(seat, election->seats) {
			if (seat->tier != tier)
				continue;
			if (seat->port->answer)
				return tier;
			has_fault |= seat->port->fault != NULL;
			has_rejected |= seat->port->is_rejected;
		}
		if (has_fault && !has_rejected)
			return tier;
	}
	return TIER_NONE;
}

/* Measures the fabric of @first. Afterwards the seats are those of that fabric. */
static struct fabric weigh(struct election *election, const struct rail_port *first)
{
	struct fabric fabric = { 0 };

	seat_members(election, first);
	demote_front_end(election);
	demote_other_networks(election);
	ARRAY_FOR_EACH(seat, election->seats) {
		const struct rail_port *port = seat->port;
		const int64_t bandwidth = bandwidth_of(election, seat);

		fabric.bandwidth += bandwidth;
		fabric.unsure_bandwidth += seat->is_homeless ? bandwidth : 0;
		if (seat->tier != TIER_RAIL)
			continue;
		fabric.size++;
		fabric.unsure_size += seat->is_homeless;
		if (first->fabric || port->lacks_roce || port->has_default_route)
			continue;
		fabric.addressed += port->address && port->address->state == RDMAMAP_STATE_DOWN;
		fabric.cards +=
			fabric.cards < FEWEST_DEAD_CARDS && is_first_of_card(election, seat);
	}
	fabric.best_tier = find_best_tier(election);
	return fabric;
}

static bool leads_idle_fabric(const struct election *election, const struct idle_port *first)
{
	for (const struct idle_port *idle = first;
	     first->is_homeless && idle > election->idle.items;)
		if (is_stranded_with(--idle, first->port))
			return false;
	return first->is_homeless;
}

/*
 * True if a group of idle ports is the host's compute fabric. Its rate is unknown, so it is
 * compared with the best working fabric by the number of ports. If it could be a part of that
 * fabric, it must be the larger part.
 */
static bool is_dead(const struct fabric *fabric, const struct fabric *best)
{
	const size_t least = best->size - best->unsure_size + (best->unsure_size > 0);

	return fabric->best_tier != TIER_NONE &&
	       (fabric->addressed >= MAX(least, 1) ||
		(fabric->cards >= FEWEST_DEAD_CARDS && fabric->size >= least));
}

/*
 * A homeless port counts for every fabric that it resembles, although it belongs to only one. So a
 * fabric may be the best if it would win with those ports on its side.
 */
static bool may_be_best(const struct fabric *fabric, const struct fabric *best)
{
	return fabric->best_tier != TIER_NONE &&
	       (fabric->bandwidth == best->bandwidth ||
		(fabric->unsure_bandwidth &&
		 fabric->bandwidth >= best->bandwidth - best->unsure_bandwidth));
}

/* Gives roles to the ports of @fabric, which must be the one that was weighed last. */
static void give_roles(const struct election *election, const struct fabric *fabric)
{
	static const enum port_cause causes[] = { [TIER_OTHER_NETWORK] = OUT_OTHER_NETWORK,
						  [TIER_FRONT_END] = OUT_DEFAULT_ROUTE,
						  [TIER_BEHIND_PF] = OUT_HAS_PF };

	ARRAY_FOR_EACH(seat, election->seats) {
		struct rail_port *port = seat->port;
		const enum tier tier = seat->tier;

		if (tier == fabric->best_tier && port->answer) {
			port->role = ROLE_RAIL;
			port->cause = OUT_NONE;
		} else if (tier == fabric->best_tier && port->fault) {
			port->role = ROLE_LOST;
		} else if (port->answer) {
			port->cause = causes[tier];
		}
	}
	election->rails->fabrics++;
}

static struct fabric find_best(struct election *election)
{
	struct fabric best = { .bandwidth = -1 };

	SORTED_FOR_EACH(const struct rail_port, first, election->fabrics) {
		const struct fabric fabric = weigh(election, first);

		if (fabric.best_tier != TIER_NONE && fabric.bandwidth > best.bandwidth)
			best = fabric;
	}
	return best;
}

static void elect(struct election *election)
{
	const struct fabric best = find_best(election);
	struct rails *rails = election->rails;

	ARRAY_FOR_EACH(idle, election->idle) {
		if (!leads_idle_fabric(election, idle))
			continue;

		const struct fabric fabric = weigh(election, idle->port);

		if (is_dead(&fabric, &best))
			give_roles(election, &fabric);
	}
	if (rails->fabrics)
		return;
	SORTED_FOR_EACH(const struct rail_port, first, election->fabrics) {
		const struct fabric fabric = weigh(election, first);

		if (may_be_best(&fabric, &best))
			give_roles(election, &fabric);
	}
}

void fabric_choose(struct rails *rails)
{
	struct election election = { .rails = rails, .knows_rates = true };

	rails->failed |= SORTED_BUILD(&election.working, rails->ports, is_working,
				      by_fabric_model_and_rate) != 0;
	rails->failed |=
		SORTED_BUILD(&election.fabrics, rails->ports, leads_fabric, by_fabric) != 0;
	ARRAY_FOR_EACH(port, rails->ports) {
		election.knows_rates &= !port->fabric || port->port->rate_mbps > 0;
		if (is_missed(port))
			rails->failed |= ARRAY_APPEND(election.idle,
						      { port, !has_home(&election, port) }) != 0;
		if (port->answer)
			port->cause = port->is_behind_pf ? OUT_HAS_PF : OUT_SMALLER_FABRIC;
	}
	elect(&election);
	sorted_free(&election.working);
	sorted_free(&election.fabrics);
	free(election.idle.items);
	free(election.seats.items);
}
