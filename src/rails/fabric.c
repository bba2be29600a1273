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
	TIER_NONE, /* the port is not in the fabric */
};

/* The standing of one port while fabrics are compared. */
struct seat {
	enum tier tier; /* in the fabric that was weighed last */
	/* The port should work but is idle, and no working port of its model is on its network. */
	bool is_homeless;
};

struct election {
	struct rails *rails;
	struct seat *seats; /* one for each port */
	bool knows_rates;
};

struct fabric {
	int64_t bandwidth;
	int64_t unsure_bandwidth; /* the part of @bandwidth that homeless ports add */
	size_t size;		  /* the number of ports in TIER_RAIL */
	size_t unsure_size;	  /* how many of those are homeless */
	size_t addressed;	  /* how many of those are down and have an address */
	size_t cards;		  /* the number of cards that its idle ports are on */
	enum tier best_tier;	  /* the first tier in which the question leaves a port */
};

static struct seat *seat_of(const struct election *election, const struct rail_port *port)
{
	return &election->seats[port - election->rails->ports.items];
}

static bool is_working(const struct rail_port *port)
{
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

/* A fabric is identified by its first port. This joins the fabrics of @a and @b. */
static void merge(port_list *ports, const struct rail_port *a, const struct rail_port *b)
{
	ARRAY_FOR_EACH(port, *ports)
		if (port->fabric == MAX(a, b))
			port->fabric = MIN(a, b);
}

void fabric_group(struct rails *rails)
{
	ARRAY_FOR_EACH(port, rails->ports) {
		port->fabric = is_working(port) ? port : NULL;
		for (const struct rail_port *other = rails->ports.items;
		     port->fabric && other < port; other++)
			if (other->fabric && other->fabric != port->fabric &&
			    belong_together(port, other))
				merge(&rails->ports, port->fabric, other->fabric);
	}
}

/*
 * True if a working port of the same model is on the idle port's network. The rate is not compared,
 * since a port that is down has none. Such a port has often forgotten its network too.
 */
static bool has_home(const struct election *election, const struct rail_port *idle)
{
	ARRAY_FOR_EACH(port, election->rails->ports)
		if (port->fabric && port_is_like(idle, port) && port_shares_network(idle, port))
			return true;
	return false;
}

/* Returns the fastest working port in the fabric of @first that @idle resembles, or NULL. */
static const struct rail_port *find_model(const struct election *election,
					  const struct rail_port *idle,
					  const struct rail_port *first)
{
	const struct rail_port *model = NULL;

	ARRAY_FOR_EACH(port, election->rails->ports)
		if (port->fabric == first && port_is_like(idle, port) &&
		    (seat_of(election, idle)->is_homeless || port_shares_network(idle, port)) &&
		    (!model || port->port->rate_mbps > model->port->rate_mbps))
			model = port;
	return model;
}

/*
 * True if @port belongs to the fabric of @first. In a fabric with no working port, @first is idle.
 */
static bool is_member(const struct election *election, const struct rail_port *port,
		      const struct rail_port *first)
{
	if (!is_missed(port))
		return port->fabric == first;
	if (first->fabric)
		return find_model(election, port, first);
	return seat_of(election, port)->is_homeless && port_is_like(port, first);
}

static bool is_in_tier(const struct election *election, const struct rail_port *port,
		       enum tier tier)
{
	return seat_of(election, port)->tier == tier;
}

/*
 * If most ports have a default route, the fabric is routed, and that route does not mark a front
 * end.
 */
static void demote_front_end(const struct election *election)
{
	size_t holders = 0;
	size_t all = 0;

	ARRAY_FOR_EACH(port, election->rails->ports) {
		all += is_in_tier(election, port, TIER_RAIL);
		holders += is_in_tier(election, port, TIER_RAIL) && port->has_default_route;
	}
	ARRAY_FOR_EACH(port, election->rails->ports)
		if (is_in_tier(election, port, TIER_RAIL) && port->has_default_route &&
		    2 * holders <= all)
			seat_of(election, port)->tier = TIER_FRONT_END;
}

/* Returns the first byte of a RoCE rail's address, which names its /8, or -1. */
static int32_t network_of(const struct election *election, const struct rail_port *port)
{
	if (!is_in_tier(election, port, TIER_RAIL) || port->kind != PORT_ROCE || !port->address)
		return -1;
	return port->address->address_bytes[0];
}

static void demote_other_networks(const struct election *election)
{
	uint16_t counts[UINT8_MAX + 1] = { 0 };
	int32_t commonest = 0;
	size_t all = 0;

	ARRAY_FOR_EACH(port, election->rails->ports) {
		const int32_t network = network_of(election, port);

		if (network >= 0 && ++counts[network] > counts[commonest])
			commonest = network;
		all += network >= 0;
	}
	if (counts[commonest] < FEWEST_IN_NETWORK || 2 * (size_t)counts[commonest] <= all)
		return;
	ARRAY_FOR_EACH(port, election->rails->ports)
		if (network_of(election, port) >= 0 && network_of(election, port) != commonest)
			seat_of(election, port)->tier = TIER_OTHER_NETWORK;
}

static void seat_members(const struct election *election, const struct rail_port *first)
{
	ARRAY_FOR_EACH(port, election->rails->ports) {
		const enum tier tier = port->is_behind_pf ? TIER_BEHIND_PF : TIER_RAIL;

		seat_of(election, port)->tier = is_member(election, port, first) ? tier : TIER_NONE;
	}
	demote_front_end(election);
	demote_other_networks(election);
}

static int64_t bandwidth_of(const struct election *election, const struct rail_port *port,
			    const struct rail_port *first)
{
	const struct rail_port *model = port->fabric ? port : find_model(election, port, first);

	if (!model || port->is_behind_pf)
		return 0;
	return election->knows_rates ? MAX(model->port->rate_mbps, port->port->rate_mbps) : 1;
}

static bool is_first_of_card(const struct election *election, const struct rail_port *port)
{
	for (const struct rail_port *other = election->rails->ports.items; other < port; other++)
		if (is_in_tier(election, other, TIER_RAIL) &&
		    (other->device == port->device ||
		     host_same_card(port->device->pci, other->device->pci)))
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

		ARRAY_FOR_EACH(port, election->rails->ports) {
			if (!is_in_tier(election, port, tier))
				continue;
			if (port->answer)
				return tier;
			has_fault |= port->fault != NULL;
			has_rejected |= port->is_rejected;
		}
		if (has_fault && !has_rejected)
			return tier;
	}
	return TIER_NONE;
}

/* Measures the fabric of @first. Afterwards the seats hold the tiers of that fabric. */
static struct fabric weigh(const struct election *election, const struct rail_port *first)
{
	struct fabric fabric = { 0 };

	seat_members(election, first);
	ARRAY_FOR_EACH(port, election->rails->ports) {
		if (is_in_tier(election, port, TIER_NONE))
			continue;

		const bool is_unsure = seat_of(election, port)->is_homeless;
		const int64_t bandwidth = bandwidth_of(election, port, first);

		fabric.bandwidth += bandwidth;
		fabric.unsure_bandwidth += is_unsure ? bandwidth : 0;
		if (!is_in_tier(election, port, TIER_RAIL))
			continue;
		fabric.size++;
		fabric.unsure_size += is_unsure;
		if (port->fabric || port->lacks_roce || port->has_default_route)
			continue;
		fabric.addressed += port->address && port->address->state == RDMAMAP_STATE_DOWN;
		fabric.cards += is_first_of_card(election, port);
	}
	fabric.best_tier = find_best_tier(election);
	return fabric;
}

static bool leads_idle_fabric(const struct election *election, const struct rail_port *first)
{
	for (const struct rail_port *port = election->rails->ports.items; port < first; port++)
		if (is_member(election, port, first))
			return false;
	return true;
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

	ARRAY_FOR_EACH(port, election->rails->ports) {
		const enum tier tier = seat_of(election, port)->tier;

		if (tier == fabric->best_tier && port->answer) {
			port->role = ROLE_RAIL;
			port->cause = OUT_NONE;
		} else if (tier == fabric->best_tier && port->fault) {
			port->role = ROLE_LOST;
		} else if (tier != TIER_NONE && port->answer) {
			port->cause = causes[tier];
		}
	}
	election->rails->fabrics++;
}

static struct fabric find_best(const struct election *election)
{
	struct fabric best = { .bandwidth = -1 };

	ARRAY_FOR_EACH(port, election->rails->ports) {
		if (port->fabric != port)
			continue;

		const struct fabric fabric = weigh(election, port);

		if (fabric.best_tier != TIER_NONE && fabric.bandwidth > best.bandwidth)
			best = fabric;
	}
	return best;
}

static void elect(const struct election *election)
{
	const struct fabric best = find_best(election);
	struct rails *rails = election->rails;

	ARRAY_FOR_EACH(port, rails->ports) {
		if (!seat_of(election, port)->is_homeless || !leads_idle_fabric(election, port))
			continue;

		const struct fabric fabric = weigh(election, port);

		if (is_dead(&fabric, &best))
			give_roles(election, &fabric);
	}
	if (rails->fabrics)
		return;
	ARRAY_FOR_EACH(port, rails->ports) {
		if (port->fabric != port)
			continue;

		const struct fabric fabric = weigh(election, port);

		if (may_be_best(&fabric, &best))
			give_roles(election, &fabric);
	}
}

void fabric_choose(struct rails *rails)
{
	struct election election = { rails, calloc(rails->ports.count + 1, sizeof(struct seat)),
				     true };

	if (!election.seats) {
		rails->failed = true;
		return;
	}
	ARRAY_FOR_EACH(port, rails->ports) {
		election.knows_rates &= !port->fabric || port->port->rate_mbps > 0;
		seat_of(&election, port)->is_homeless =
			is_missed(port) && !has_home(&election, port);
		if (port->answer)
			port->cause = port->is_behind_pf ? OUT_HAS_PF : OUT_SMALLER_FABRIC;
	}
	elect(&election);
	free(election.seats);
}
