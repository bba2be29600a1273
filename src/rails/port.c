/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Surveys a host's ports: which of them work, which are alike, and which idle ones are just spares.
 */
#include "rails/port.h"

#include <linux/rtnetlink.h>
#include <stdio.h>
#include <sys/param.h>

#define EFA_PCI_IDS 0xefa0 /* the first of sixteen consecutive ids */

/* Only two drivers have ports with no transport, EFA and usNIC. The PCI id tells them apart. */
static enum port_kind kind_of(const struct host_device *device, const struct host_port *port)
{
	switch (port->transport) {
	case RDMAMAP_TRANSPORT_IB:
		return PORT_IB;
	case RDMAMAP_TRANSPORT_ROCE:
		return PORT_ROCE;
	case RDMAMAP_TRANSPORT_IWARP:
		return PORT_IWARP;
	default:
		if (device->pci_device_id < 0 || (device->pci_device_id & ~0xf) == EFA_PCI_IDS)
			return PORT_EFA;
		return PORT_OTHER;
	}
}

const char *port_kind_name(enum port_kind kind)
{
	switch (kind) {
	case PORT_IB:
		return "InfiniBand";
	case PORT_ROCE:
		return "RoCE";
	case PORT_IWARP:
		return "iWARP";
	case PORT_EFA:
		return "EFA";
	default:
		return "an unknown transport";
	}
}

const char *port_role_name(enum port_role role)
{
	static const char *const names[] = { "spare",	  "rail",	"lost",	   "other-fabric",
					     "front-end", "management", "excluded" };

	return names[role];
}

bool port_works(const struct rail_port *port)
{
	return answer_is_active(port->best) &&
	       (host_port_works_without_address(port->port) || answer_is_routable(port->best));
}

bool port_is_lent(const struct rail_port *port)
{
	if (!port->own || port->has_routable || port->kind != PORT_ROCE)
		return false;
	ARRAY_FOR_EACH(entry, port->port->gids)
		if (!gid_is_link_local(entry->gid))
			return true;
	return false;
}

enum reason port_fault_reason(const struct rail_port *port)
{
	if (port->fault->reason[0])
		return answer_reason(port->fault);
	return port->device->open_error[0] ? REASON_NO_ACCESS : REASON_LINK_LOCAL;
}

/*
 * Without a board id, the number of functions tells apart two card models that use the same chip.
 */
int port_compare_models(const struct rail_port *a, const struct rail_port *b)
{
	const struct host_device *ours = a->device;
	const struct host_device *theirs = b->device;

	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	if (ours->function != theirs->function)
		return COMPARE(ours->function, theirs->function);
	if (ours->pci_device_id != theirs->pci_device_id)
		return COMPARE(ours->pci_device_id, theirs->pci_device_id);
	if (ours->board_id[0] || theirs->board_id[0])
		return strcmp(ours->board_id, theirs->board_id);
	return COMPARE(a->card_functions, b->card_functions);
}

bool port_is_like(const struct rail_port *a, const struct rail_port *b)
{
	return port_compare_models(a, b) == 0;
}

static int32_t partition_number(const struct rail_port *port)
{
	return port->pkey ? partition_of_entry(port->pkey) : -1;
}

static int32_t family_of(const struct rail_port *port)
{
	return port->address ? port->address->family : AF_UNSPEC;
}

int port_compare_networks(const struct rail_port *a, const struct rail_port *b)
{
	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	if (!host_port_works_without_address(a->port))
		return COMPARE(family_of(a), family_of(b));
	if (a->port->sm_lid != b->port->sm_lid)
		return COMPARE(a->port->sm_lid, b->port->sm_lid);
	if (partition_number(a) != partition_number(b))
		return COMPARE(partition_number(a), partition_number(b));

	const uint64_t ours = host_port_subnet_prefix(a->port);
	const uint64_t theirs = host_port_subnet_prefix(b->port);

	return COMPARE(ours, theirs);
}

bool port_shares_network(const struct rail_port *a, const struct rail_port *b)
{
	if (port_compare_networks(a, b))
		return false;
	return host_port_works_without_address(a->port) ||
	       (a->address &&
		(!a->usable || !b->usable || a->usable->gid_type == b->usable->gid_type));
}

bool port_shares_address(const struct snapshot *map, const struct rail_port *port,
			 const struct rdmamap_answer *answer)
{
	const struct lookup same = { .address = answer_address(answer),
				     .filter.ifindex = answer->ifindex };

	LOOKUP_FOR_EACH(other, map, &same)
		if (!answer_same_port(other, port->best))
			return true;
	return false;
}

bool port_speaks_like(const struct rail_port *a, const struct rail_port *b)
{
	if (a->kind != b->kind)
		return false;
	if (a->kind == PORT_ROCE)
		return a->answer->gid_type == b->answer->gid_type &&
		       ip_from_gid(a->answer->gid_bytes).family ==
			       ip_from_gid(b->answer->gid_bytes).family;
	return a->kind != PORT_IWARP || a->answer->family == b->answer->family;
}

static int compare_address_netdevs(const void *a, const void *b)
{
	return COMPARE(((const struct host_address *)a)->ifindex,
		       ((const struct host_address *)b)->ifindex);
}

static int compare_route_netdevs(const void *a, const void *b)
{
	return COMPARE(((const struct host_route *)a)->ifindex,
		       ((const struct host_route *)b)->ifindex);
}

struct sorted survey_addresses_on(const struct survey *survey, int32_t ifindex)
{
	const struct host_address key = { .ifindex = ifindex };

	return sorted_find(survey->addresses, &key, compare_address_netdevs);
}

/* True if @route is the one that the kernel adds for an address of the netdev. */
static bool is_connected(const struct survey *survey, const struct host_route *route)
{
	SORTED_FOR_EACH(const struct host_address, address,
			survey_addresses_on(survey, route->ifindex))
		if (route->prefix_len >= address->prefix_len &&
		    ip_in_subnet(&route->destination,
				 address->peer.family ? &address->peer : &address->address,
				 address->prefix_len))
			return true;
	return false;
}

const struct host_route *survey_route_beyond(const struct survey *survey,
					     const struct rdmamap_answer *answer,
					     bool needs_gateway)
{
	const struct host_route key = { .ifindex = answer->ifindex };
	const struct sorted own = sorted_find(survey->routes, &key, compare_route_netdevs);

	SORTED_FOR_EACH(const struct host_route, route, own)
		if (route->destination.family == answer->family &&
		    (route->gateway.family || (!needs_gateway && !is_connected(survey, route))))
			return route;
	return NULL;
}

bool partition_is_full(const struct host_pkey *entry)
{
	return (entry->pkey & PKEY_FULL_MEMBER) && (entry->pkey & PKEY_PARTITION);
}

uint16_t partition_of_entry(const struct host_pkey *entry)
{
	return (uint16_t)(entry->pkey & PKEY_PARTITION);
}

const struct host_pkey *partition_at(const struct host_port *port, int32_t index)
{
	ARRAY_FOR_EACH(entry, port->pkeys)
		if (entry->index == index)
			return entry;
	return NULL;
}

struct lookup lookup_of_port(const struct rail_port *port)
{
	return (struct lookup){ .filter = { .device = port->device->name,
					    .port = port->port->number,
					    .flags = RDMAMAP_ANY_STATE } };
}

bool partition_has_address(const struct snapshot *map, const struct rail_port *port,
			   const struct host_pkey *entry)
{
	const struct lookup rows = lookup_of_port(port);

	LOOKUP_FOR_EACH(answer, map, &rows)
		if (answer->pkey_index == entry->index && answer_is_routable(answer))
			return true;
	return false;
}

/* The partition with the highest rank is used. */
static int32_t rank_partition(const struct snapshot *map, const struct rail_port *port,
			      const struct host_pkey *entry)
{
	if (!partition_is_full(entry))
		return 0;
	if (entry->index == 0)
		return 3;
	return partition_has_address(map, port, entry) ? 2 : 1;
}

const struct host_pkey *partition_usual(const struct snapshot *map, const struct rail_port *port,
					bool *is_guess)
{
	const struct host_pkey *usual = NULL;
	int32_t best = -1;
	bool has_rival = false;

	ARRAY_FOR_EACH(entry, port->port->pkeys) {
		const int32_t rank = rank_partition(map, port, entry);

		if (rank > best) {
			usual = entry;
			best = rank;
			has_rival = false;
		}
		has_rival |= rank > 0 && rank == best && entry->pkey != usual->pkey;
	}
	if (is_guess)
		*is_guess = has_rival;
	return usual;
}

struct port_number {
	int32_t device;
	int32_t port;
};

static int compare_with_number(const void *key, const void *item)
{
	const struct port_number *number = key;
	const struct rail_port *port = item;

	return number->device != port->device->index ? COMPARE(number->device, port->device->index)
						     : COMPARE(number->port, port->port->number);
}

struct rail_port *ports_find(const port_list *ports, int32_t device, int32_t port)
{
	const struct port_number number = { device, port };

	return ports->count ? bsearch(&number, ports->items, ports->count, sizeof(*ports->items),
				      compare_with_number)
			    : NULL;
}

struct rail_port *survey_find(const struct survey *survey, const port_list *ports,
			      const struct rdmamap_answer *answer)
{
	if (answer->device[0])
		return ports_find(ports, answer->ibdev_index, answer->port);

	const struct host_link *link = host_find_link(survey->host, answer->ifindex);
	const struct stack_path *path = link ? stack_best_path(&survey->stack, link) : NULL;

	return path && !path->excluded ? ports_find(ports, path->device->index, path->port->number)
				       : NULL;
}

bool survey_is_orphan(const struct survey *survey, const struct rdmamap_answer *answer)
{
	const struct host_link *link = host_find_link(survey->host, answer->ifindex);

	return !answer->device[0] && answer_is_routable(answer) && !answer->carrier && link &&
	       answer_reason(answer) != REASON_EXCLUDED &&
	       stack_leaves_namespace(&survey->stack, link);
}

/* Schedulers and container runtimes hand out some devices, and withhold the others on purpose. */
static bool may_not_open(const struct host_device *device)
{
	return host_open_failed_with(device, ENOENT) || host_open_failed_with(device, EPERM) ||
	       host_open_failed_with(device, EACCES);
}

static bool is_physical(const void *item)
{
	const struct host_device *device = item;

	return device->pci[0] && !device->physfn[0] && !device->management_only;
}

static int compare_device_cards(const void *a, const void *b)
{
	return host_compare_cards(((const struct host_device *)a)->pci,
				  ((const struct host_device *)b)->pci);
}

static int count_functions(struct survey *survey)
{
	struct sorted functions;
	const int err =
		SORTED_BUILD(&functions, survey->host->devices, is_physical, compare_device_cards);

	ARRAY_FOR_EACH(port, survey->ports)
		if (!port->device->physfn[0])
			port->card_functions =
				(uint32_t)sorted_find(functions, port->device, compare_device_cards)
					.count;
	sorted_free(&functions);
	return err;
}

static bool is_default_route(const struct host_route *route, int32_t family)
{
	return route->table == RT_TABLE_MAIN && route->prefix_len == 0 &&
	       route->destination.family == family;
}

/*
 * Only a default route in the family of the port's address counts, because router advertisements
 * give IPv4 rails a default route for IPv6.
 */
static void mark_ports_of_route(struct survey *survey, const struct host_route *route)
{
	const struct host_link *link = host_find_link(survey->host, route->ifindex);

	if (!link)
		return;

	const struct lookup rows = { .filter = { .netdev = link->name,
						 .ifindex = link->ifindex,
						 .flags = RDMAMAP_ANY_STATE } };

	LOOKUP_FOR_EACH(answer, survey->map, &rows) {
		struct rail_port *port = survey_find(survey, &survey->ports, answer);

		if (port && port->kind == PORT_ROCE && answer_is_routable(answer) &&
		    family_of(port) == route->destination.family)
			port->has_default_route = true;
	}
}

/* Marks the ports that have the main table's best default route of @family. */
static void mark_default_routes(struct survey *survey, int32_t family)
{
	int32_t lowest = INT32_MAX;

	ARRAY_FOR_EACH(route, survey->host->routes)
		if (is_default_route(route, family))
			lowest = MIN(lowest, route->metric);
	ARRAY_FOR_EACH(route, survey->host->routes)
		if (is_default_route(route, family) && route->metric == lowest)
			mark_ports_of_route(survey, route);
}

static void read_answers(const struct survey *survey, struct rail_port *port)
{
	const struct lookup rows = lookup_of_port(port);

	port->is_ours = host_port_works_without_address(port->port);
	LOOKUP_FOR_EACH(answer, survey->map, &rows) {
		port->is_ours |= answer->netdev[0] != '\0';
		if (!port->address && answer_is_routable(answer))
			port->address = answer;
	}
	port->has_routable = port->address != NULL;
	port->lacks_roce = port->is_ours && host_port_lacks_roce(port->port);
	port->is_ours &= !port->lacks_roce;
}

static bool is_bonded(const struct host *host, const struct host_link *link)
{
	return host_link_is_bond(link) || host_bond_above(host, link);
}

static int add_port(struct survey *survey, const struct host_device *device,
		    const struct host_port *from)
{
	struct rail_port *port = ARRAY_ADD(survey->ports);

	if (!port)
		return -ENOMEM;
	*port = (struct rail_port){ .device = device,
				    .port = from,
				    .own = stack_port_path(&survey->stack, from),
				    .kind = kind_of(device, from) };
	snprintf(port->name, sizeof(port->name), "%s:%d", device->name, from->number);
	port->is_bonded = port->own && is_bonded(survey->host, port->own->link);

	const struct lookup rows = lookup_of_port(port);

	port->best = lookup_anything(survey->map, &rows);
	if (!port->best)
		return -ENODEV;
	port->is_hidden = !lookup_best(survey->map, &rows);
	read_answers(survey, port);
	if (port->kind == PORT_IB)
		port->pkey = partition_usual(survey->map, port, NULL);
	return 0;
}

/*
 * Gives a port the address on its netdev that has no GID. Returns true if any address is an orphan.
 */
static bool attach_unmapped(struct survey *survey)
{
	bool has_orphan = false;

	LOOKUP_FOR_EACH(answer, survey->map, &lookup_everything) {
		if (answer->device[0] || !answer_is_routable(answer))
			continue;

		struct rail_port *port = survey_find(survey, &survey->ports, answer);

		if (port && !port->address)
			port->address = answer;
		has_orphan |= survey_is_orphan(survey, answer);
	}
	return has_orphan;
}

/*
 * A card that fails to open is broken if other cards open. If none opens, the caller lacks
 * something.
 */
static void judge_access(struct survey *survey)
{
	bool any_opens = false;

	ARRAY_FOR_EACH(port, survey->ports)
		any_opens |= !port->is_hidden && !port->device->open_error[0];
	ARRAY_FOR_EACH(port, survey->ports) {
		const bool fails = port->device->open_error[0];

		port->is_withheld = fails && (!any_opens || may_not_open(port->device));
		port->fails_to_open = fails && !port->is_withheld;
		if (port_works(port) && !port->fails_to_open)
			port->usable = port->best;
	}
}

static bool is_reserve(const struct survey *survey, const struct rail_port *port)
{
	return !port->usable && port->address &&
	       (port->address->state == RDMAMAP_STATE_STANDBY ||
		port_shares_address(survey->map, port, port->address));
}

static const char *card_of(const struct host_device *device)
{
	return device->physfn[0] ? device->physfn : device->pci;
}

/* A device without a PCI address is a card of its own. */
static int compare_cards(const void *left, const void *right)
{
	const struct host_device *a = ((const struct rail_port *)left)->device;
	const struct host_device *b = ((const struct rail_port *)right)->device;

	return *card_of(a) || *card_of(b) ? host_compare_cards(card_of(a), card_of(b))
					  : COMPARE(a, b);
}

/* True if someone uses the port, even if no job in this namespace can. */
static bool is_in_use(const struct rail_port *port)
{
	if (port->usable || port->is_reserve)
		return true;
	return host_port_is_active(port->port) && !port->device->management_only &&
	       (!port->is_ours || port->is_hidden || port_is_lent(port) ||
		(port->own && port->own->link->master) ||
		(port->address && !port->device->open_error[0]));
}

/*
 * True if the port is idle but should work. A container sees the ports of other namespaces too, and
 * its own port looks like one of them once it goes down and loses its GIDs. So such a port counts
 * only if the namespace has an orphaned address.
 */
static bool is_missed(const struct rail_port *port, bool is_card_used, bool has_orphan)
{
	if (port->usable || port->is_reserve || port->is_hidden)
		return false;
	if (port->address)
		return true;
	if (!port->is_ours && (!has_orphan || host_port_lacks_roce(port->port)))
		return false;
	/* A soft device has no card. */
	return !is_card_used &&
	       (*card_of(port->device) || host_port_works_without_address(port->port));
}

static int32_t readiness(const struct rail_port *port)
{
	return port->usable ? 2 : port->address != NULL;
}

static void mark_behind(const struct rail_port *pf, struct sorted card)
{
	SORTED_FOR_EACH(struct rail_port, port, card)
		port->is_behind_pf |= port->device->physfn[0] &&
				      strcmp(pf->device->pci, port->device->physfn) == 0 &&
				      readiness(pf) >= readiness(port);
}

static void judge_card(struct sorted card, bool has_orphan)
{
	bool is_used = false;

	SORTED_FOR_EACH(const struct rail_port, port, card) {
		is_used |= is_in_use(port);
		if (!port->device->physfn[0] && !port->is_hidden && !port->is_withheld)
			mark_behind(port, card);
	}
	SORTED_FOR_EACH(struct rail_port, port, card)
		port->is_missed = is_missed(port, is_used, has_orphan);
}

static int judge_cards(struct survey *survey, bool has_orphan)
{
	struct sorted ports;
	const int err = SORTED_BUILD(&ports, survey->ports, NULL, compare_cards);

	for (struct sorted rest = ports; rest.count;)
		judge_card(sorted_take_group(&rest, compare_cards), has_orphan);
	sorted_free(&ports);
	return err;
}

int survey_take(struct survey *survey, const struct host *host, const struct snapshot *map)
{
	*survey = (struct survey){ .host = host, .map = map };

	int err = stack_of_map(&survey->stack, host, map);

	ARRAY_FOR_EACH(device, host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			err = err ? err : add_port(survey, device, port);
	err = err ? err : count_functions(survey);
	err = err ? err
		  : SORTED_BUILD(&survey->addresses, host->addresses, NULL,
				 compare_address_netdevs);
	err = err ? err : SORTED_BUILD(&survey->routes, host->routes, NULL, compare_route_netdevs);
	if (err)
		return err;
	mark_default_routes(survey, AF_INET);
	mark_default_routes(survey, AF_INET6);

	const bool has_orphan = attach_unmapped(survey);

	judge_access(survey);
	ARRAY_FOR_EACH(port, survey->ports)
		port->is_reserve = is_reserve(survey, port);
	return judge_cards(survey, has_orphan);
}

void survey_free(struct survey *survey)
{
	stack_free(&survey->stack);
	sorted_free(&survey->addresses);
	sorted_free(&survey->routes);
	free(survey->ports.items);
	survey->ports = (port_list){ 0 };
}
