/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decides which ports of different hosts belong together, so that they can be compared. Usually
 * they share a subnet. This file handles the other cases: an address with the wrong prefix length,
 * a ring, a routed fabric, and cards of one model.
 */
#include <stdio.h>
#include <sys/param.h>

#include "cluster/inventory.h"

#define MAX_PREFIX_LEN 128

/* How the cluster uses one IP subnet, counting only the addresses on RDMA ports. */
struct link_usage {
	struct range link; /* first, so that compare_ranges() can search the list */
	size_t first_node;
	size_t node; /* the node that was counted last */
	size_t hosts;
	size_t netdevs;
	bool has_gateway;  /* on any of the hosts */
	bool knows_routes; /* on any of the hosts */
};

typedef ARRAY(struct link_usage) link_list;

static int compare_usages(const void *left, const void *right)
{
	const struct link_usage *a = left;
	const struct link_usage *b = right;
	const int order = compare_ranges(&a->link, &b->link);

	return order ? order : COMPARE(a->node, b->node);
}

/* Sorts the list, and merges the entries of each subnet into one. */
static void add_up(link_list *all)
{
	size_t kept = 0;

	SORT(*all, compare_usages);
	ARRAY_FOR_EACH(entry, *all) {
		if (!kept || compare_ranges(&all->items[kept - 1].link, &entry->link)) {
			all->items[kept++] = *entry;
			continue;
		}

		struct link_usage *sum = &all->items[kept - 1];

		sum->hosts += sum->node != entry->node;
		sum->node = entry->node;
		sum->netdevs++;
		sum->has_gateway |= entry->has_gateway;
		sum->knows_routes |= entry->knows_routes;
	}
	all->count = kept;
}

/* Returns the usage of every subnet. The caller frees the items. */
static link_list count_links(const struct inventory *inventory)
{
	link_list all = { 0 };

	ARRAY_FOR_EACH(each, inventory->attachments) {
		const struct link_usage entry = {
			.link = each->link,
			.first_node = each->node,
			.node = each->node,
			.hosts = 1,
			.netdevs = 1,
			.has_gateway = each->has_gateway,
			.knows_routes = inventory->nodes.items[each->node].knows_routes,
		};

		if (each->is_primary && ARRAY_APPEND(all, entry))
			inventory->findings->failed = true;
	}
	add_up(&all);
	return all;
}

/* Returns NULL if no host has a port in @link. */
static const struct link_usage *find_usage(const link_list *all, const struct range *link)
{
	if (!all->count)
		return NULL;
	return bsearch(link, all->items, all->count, sizeof(*all->items), compare_ranges);
}

/*
 * Prefix lengths. A host that has 10.2.0.2/24 where the others have a /16 belongs to their subnet.
 * Moving it there gives one finding about the prefix, in place of a missing rail and a rare subnet.
 */

struct prefix_search {
	link_list links;
	bool in_use[MAX_PREFIX_LEN + 1]; /* the prefix lengths that occur */
	size_t hosts;
	/* The attachments of the host that is being matched. */
	const struct attachment *first;
	const struct attachment *end;
};

/*
 * Returns true if the host has fewer netdevs in @other than the average host there. If it has its
 * full share, an overlapping address was meant for a different subnet.
 */
static bool lacks_share(const struct prefix_search *search, const struct link_usage *other)
{
	const size_t share = (2 * other->netdevs + other->hosts) / (2 * other->hosts);
	size_t netdevs = 0;

	for (const struct attachment *each = search->first; each < search->end; each++)
		netdevs += each->is_primary && each->prefix_len == other->link.prefix_len &&
			   ip_in_subnet(&each->address, &other->link.network, each->prefix_len);
	return netdevs < share;
}

/*
 * The subnet with more hosts wins. On a tie the wider one wins, because it holds both, but a shared
 * subnet must not swallow the point-to-point links of a routed fabric.
 */
static bool is_likelier(const struct link_usage *other, const struct link_usage *best)
{
	if (other->hosts != best->hosts)
		return other->hosts > best->hosts;
	return other->link.prefix_len < best->link.prefix_len &&
	       (!range_is_point_to_point(&best->link) || range_is_point_to_point(&other->link));
}

/* If at most half of the hosts share the subnet of @each, looks for a likelier one around it. */
static void correct_prefix(const struct prefix_search *search, struct attachment *each)
{
	const struct link_usage *best = find_usage(&search->links, &each->link);

	if (!each->device[0] || !best || 2 * best->hosts > search->hosts)
		return;
	for (int32_t length = 0; (size_t)length <= 8 * ip_length(&each->address); length++) {
		if (!search->in_use[length])
			continue;

		const struct range around = range_around(&each->address, length);
		const struct link_usage *other = find_usage(&search->links, &around);

		if (other && is_likelier(other, best) && lacks_share(search, other))
			best = other;
	}
	each->link = best->link;
	if (each->kind == GROUP_SUBNET)
		each->subnet = best->link;
}

static void match_prefixes(struct inventory *inventory)
{
	struct prefix_search search = { count_links(inventory), .hosts = inventory->nodes.count };
	struct attachment *all = inventory->attachments.items;

	ARRAY_FOR_EACH(entry, search.links)
		search.in_use[entry->link.prefix_len] = true;
	for (size_t start = 0, end; start < inventory->attachments.count; start = end) {
		end = RUN_END(inventory->attachments, start, attachment_compare_nodes);
		search.first = &all[start];
		search.end = &all[end];
		for (size_t i = start; i < end; i++)
			correct_prefix(&search, &all[i]);
	}
	free(search.links.items);
}

/*
 * Rings. Hosts without a switch have a subnet for each cable, and no host is in all of them. A rack
 * of two hosts has such subnets too, but they all lead to the same partner.
 */

/*
 * Returns the subnet of @each, if it could be a cable. One end of a cable may have lost its
 * address.
 */
static const struct link_usage *as_cable(const link_list *links, const struct attachment *each)
{
	const struct link_usage *link = find_usage(links, &each->link);

	if (!link || !each->device[0] || each->kind != GROUP_SUBNET)
		return NULL;
	return link->hosts == 2 || (link->hosts == 1 && !link->has_gateway) ? link : NULL;
}

/* What the subnets of one host say about a ring. */
struct cabling {
	size_t cables;
	size_t others; /* subnets that are no cables */
	bool has_two_partners;
};

static struct cabling survey_cabling(const link_list *links, const struct attachment *all,
				     size_t count)
{
	struct cabling cabling = { 0 };
	size_t partner = SIZE_MAX;

	for (const struct attachment *each = all; each < all + count; each++) {
		const struct link_usage *cable = as_cable(links, each);

		if (each->is_primary)
			*(cable ? &cabling.cables : &cabling.others) += 1;
		if (!cable || cable->hosts != 2)
			continue;

		const size_t other = cable->node == each->node ? cable->first_node : cable->node;

		cabling.has_two_partners |= partner != SIZE_MAX && partner != other;
		partner = other;
	}
	return cabling;
}

/* Two separate rings are not one cluster. Hosts that have lost all their cables do not count. */
static bool cables_join_all(struct inventory *inventory, const link_list *links)
{
	size_t *sets = sets_new(inventory->nodes.count);
	size_t first = SIZE_MAX;
	bool is_joined = sets;

	inventory->findings->failed |= !sets;
	ARRAY_FOR_EACH(link, *links)
		if (sets && link->hosts == 2)
			sets_join(sets, link->first_node, link->node);
	ARRAY_FOR_EACH(link, *links)
		if (sets && link->hosts == 2) {
			first = first == SIZE_MAX ? sets_find(sets, link->node) : first;
			is_joined &= sets_find(sets, link->node) == first;
		}
	free(sets);
	return is_joined;
}

static void match_cables(struct inventory *inventory)
{
	const link_list links = count_links(inventory);
	bool has_two_partners = false;
	size_t cabled = 0;

	for (size_t start = 0, end; start < inventory->attachments.count; start = end) {
		end = RUN_END(inventory->attachments, start, attachment_compare_nodes);

		const struct cabling host =
			survey_cabling(&links, &inventory->attachments.items[start], end - start);

		cabled += host.cables > 1 && host.cables >= host.others;
		has_two_partners |= host.has_two_partners;
	}
	if (has_two_partners && 2 * cabled > inventory->nodes.count &&
	    cables_join_all(inventory, &links))
		ARRAY_FOR_EACH(each, inventory->attachments)
			if (as_cable(&links, each))
				each->kind = GROUP_CABLE;
	free(links.items);
}

/*
 * Routed fabrics. Each rack or port has its own subnet there, so a rail is made of the ports that
 * have the same place in each host: the same netdev name, PCI address or device name.
 */

enum routed_key {
	BY_NETDEV,
	BY_PCI,
	BY_DEVICE,
	KEY_COUNT
};

/* A netdev whose subnet may be part of a routed rail. */
struct routed_port {
	const struct attachment *best;
	const struct link_usage *link;
	/* The attachments of its host have the indices from first up to end. */
	size_t first;
	size_t end;
	bool suggests_router;
	size_t layer; /* how many such netdevs of the same RDMA port come before it */
	char key[RDMAMAP_DEVICE_SIZE + 48];
	struct routed_port *rail; /* the port that represents its rail */

	/* These describe the rail, and are valid only in the port that represents it. */
	size_t size;
	bool spans_subnets;
	bool has_small_subnet;
	bool has_sign_of_router;
};

/* Counts of the subnets that one host's netdevs are in. */
struct host_links {
	size_t small;  /* subnets with at most half of the hosts */
	size_t large;  /* the other subnets */
	bool has_tiny; /* some subnet has at most a third of the hosts */
	size_t rack;   /* the hosts in the largest subnet that has a gateway and lacks some host */
};

struct routed_search {
	struct inventory *inventory;
	link_list links;
	bool has_apart_host; /* some host is in several small subnets, and in fewer large ones */
	ARRAY(struct routed_port) ports; /* in the order of their nodes */
	ARRAY(struct routed_port *) sorted;
};

static bool is_small(const struct routed_search *search, const struct link_usage *link)
{
	return 2 * link->hosts <= search->inventory->nodes.count;
}

/*
 * Returns the subnet of the attachment at @position, if that is its netdev's best address of its
 * family and could be routed. Otherwise returns NULL.
 */
static const struct link_usage *main_link(const struct routed_search *search, size_t first,
					  size_t position)
{
	const struct attachment *all = search->inventory->attachments.items;
	const struct attachment *each = &all[position];

	if (!each->is_primary || each->kind != GROUP_SUBNET ||
	    each->transport == RDMAMAP_TRANSPORT_IB)
		return NULL;
	for (size_t i = first; i < position; i++)
		if (all[i].is_primary && all[i].ifindex == each->ifindex &&
		    all[i].address.family == each->address.family)
			return NULL;
	return find_usage(&search->links, &each->link);
}

static struct host_links survey_host(const struct routed_search *search, size_t first, size_t end)
{
	struct host_links links = { 0 };

	for (size_t i = first; i < end; i++) {
		const struct link_usage *link = main_link(search, first, i);

		if (!link)
			continue;
		*(is_small(search, link) ? &links.small : &links.large) += 1;
		links.has_tiny |= 3 * link->hosts <= search->inventory->nodes.count;
		if (link->has_gateway && link->hosts < search->inventory->nodes.count)
			links.rack = MAX(links.rack, link->hosts);
	}
	return links;
}

/* One rare subnet suggests a mistake. If most of a host's are rare, it suggests routing. */
static bool is_apart(const struct host_links *links)
{
	return links->small > links->large && (links->small > 1 || links->has_tiny);
}

/*
 * Returns true if a subnet without a gateway looks like a rack that has only lost its route. It
 * does if it is about as large as the host's routed subnets.
 */
static bool lacks_only_route(const struct link_usage *link, const struct host_links *links)
{
	return links->rack ? 2 * link->hosts > links->rack : is_apart(links);
}

/* The recorded routes decide. Where there are none, the sizes of the subnets decide. */
static bool may_be_routed(const struct routed_search *search, const struct link_usage *link,
			  const struct host_links *links)
{
	const size_t hosts = search->inventory->nodes.count;

	if (range_is_point_to_point(&link->link))
		return link->hosts == 1;
	if (link->hosts == hosts)
		return false;
	if (link->knows_routes)
		return link->has_gateway || lacks_only_route(link, links);
	if (is_small(search, link))
		return is_apart(links);
	return 4 * link->hosts <= 3 * hosts || search->has_apart_host;
}

/*
 * A host that is known to have no gateway is no evidence of routing. It can only join a rail that
 * other hosts show to be routed.
 */
static bool suggests_router(const struct link_usage *link, const struct host_links *links)
{
	return links->rack || !link->knows_routes || range_is_point_to_point(&link->link);
}

static void find_apart_host(struct routed_search *search)
{
	const struct inventory *inventory = search->inventory;

	for (size_t start = 0, end; start < inventory->attachments.count; start = end) {
		end = RUN_END(inventory->attachments, start, attachment_compare_nodes);

		const struct host_links links = survey_host(search, start, end);

		search->has_apart_host |= links.small > 1 && is_apart(&links);
	}
}

static size_t count_layers(const struct routed_search *search, const struct attachment *best)
{
	size_t layers = 0;

	for (size_t i = search->ports.count; i--;) {
		const struct attachment *other = search->ports.items[i].best;

		if (other->node != best->node)
			break;
		layers += other->ibdev_index == best->ibdev_index && other->port == best->port &&
			  other->address.family == best->address.family;
	}
	return layers;
}

/* Adds the netdevs of one host that may be on routed rails to the search. */
static void collect_host(struct routed_search *search, size_t first, size_t end)
{
	struct inventory *inventory = search->inventory;
	const struct host_links links = survey_host(search, first, end);

	for (size_t i = first; i < end; i++) {
		const struct attachment *best = &inventory->attachments.items[i];
		const struct link_usage *link = main_link(search, first, i);

		if (link && may_be_routed(search, link, &links))
			inventory->findings->failed |=
				ARRAY_APPEND(search->ports,
					     { best, link, first, end,
					       suggests_router(link, &links),
					       count_layers(search, best), .size = 1 }) != 0;
		else if (link && range_is_point_to_point(&link->link))
			inventory->nodes.items[best->node].has_unmatched_port = true;
	}
}

static void write_key(struct routed_port *port, enum routed_key key)
{
	const struct attachment *best = port->best;
	const char *place = key == BY_PCI && best->card.pci[0] ? best->card.pci : best->device;

	if (key == BY_NETDEV)
		snprintf(port->key, sizeof(port->key), "%d %s", best->address.family, best->netdev);
	else
		snprintf(port->key, sizeof(port->key), "%d %zu %d %s", best->address.family,
			 port->layer, best->port, place);
}

static int compare_keys(const void *left, const void *right)
{
	const struct routed_port *const *a = left;
	const struct routed_port *const *b = right;

	return strcmp((*a)->key, (*b)->key);
}

static int compare_keys_and_places(const void *left, const void *right)
{
	const struct routed_port *const *a = left;
	const struct routed_port *const *b = right;
	const int order = compare_keys(left, right);

	return order ? order : COMPARE(*a, *b);
}

/* Sorts the ports by @key, and returns how many different values it has. */
static size_t sort_by(struct routed_search *search, enum routed_key key)
{
	ARRAY_FOR_EACH(port, search->ports)
		write_key(port, key);
	SORT(search->sorted, compare_keys_and_places);
	return RUN_COUNT(search->sorted, compare_keys);
}

/* Returns true if the host of @port already has a port on @rail. */
static bool host_is_on(const struct routed_search *search, const struct routed_port *port,
		       const struct routed_port *rail)
{
	const struct routed_port *end = search->ports.items + search->ports.count;
	const struct routed_port *other = port;

	while (other > search->ports.items && other[-1].first == port->first)
		other--;
	for (; other < end && other->first == port->first; other++)
		if (other->rail == rail)
			return true;
	return false;
}

/* @ports share a key. Each that is still alone joins the largest rail among them. */
static void join_alike(const struct routed_search *search, struct routed_port *const *ports,
		       size_t count)
{
	struct routed_port *rail = ports[0]->rail;

	for (size_t i = 1; i < count; i++)
		if (ports[i]->rail->size > rail->size)
			rail = ports[i]->rail;
	for (size_t i = 0; i < count; i++) {
		if (ports[i]->rail->size > 1 || host_is_on(search, ports[i], rail))
			continue;
		ports[i]->rail = rail;
		rail->size++;
		rail->spans_subnets |= ports[i]->link != rail->link;
	}
}

static void join_by(struct routed_search *search, enum routed_key key)
{
	sort_by(search, key);
	for (size_t start = 0, end; start < search->sorted.count; start = end) {
		end = RUN_END(search->sorted, start, compare_keys);
		join_alike(search, &search->sorted.items[start], end - start);
	}
}

/* Starts with the key on which the hosts agree best. The other keys place the ports that remain. */
static void join_all(struct routed_search *search)
{
	enum routed_key best = BY_NETDEV;
	size_t fewest = SIZE_MAX;

	for (enum routed_key key = BY_NETDEV; key < KEY_COUNT; key++) {
		const size_t different = sort_by(search, key);

		if (different < fewest) {
			fewest = different;
			best = key;
		}
	}
	join_by(search, best);
	for (enum routed_key key = BY_NETDEV; key < KEY_COUNT; key++)
		if (key != best)
			join_by(search, key);
	ARRAY_FOR_EACH(port, search->ports) {
		port->rail->has_small_subnet |= is_small(search, port->link);
		port->rail->has_sign_of_router |= port->suggests_router;
	}
}

static bool is_routed(const struct routed_port *port)
{
	return port->rail->spans_subnets && port->rail->has_small_subnet &&
	       port->rail->has_sign_of_router;
}

/* Moves the attachments of @port from their subnet's group to that of the routed rail. */
static void assign(const struct routed_search *search, const struct routed_port *port)
{
	struct inventory *inventory = search->inventory;

	if (port->rail->size == 1)
		inventory->nodes.items[port->best->node].has_unmatched_port = true;
	for (size_t i = port->first; is_routed(port) && i < port->end; i++) {
		struct attachment *each = &inventory->attachments.items[i];

		if (each->kind != GROUP_SUBNET || each->ifindex != port->best->ifindex ||
		    compare_ranges(&each->link, &port->best->link))
			continue;
		each->kind = GROUP_ROUTED;
		each->rail = (size_t)(port->rail - search->ports.items);
		each->subnet = (struct range){ 0 };
	}
}

static void report_assumed_routing(const struct routed_search *search)
{
	const struct inventory *inventory = search->inventory;
	struct grouping grouping = { 0 };

	ARRAY_FOR_EACH(port, search->ports) {
		const struct node *node = &inventory->nodes.items[port->best->node];

		if (is_routed(port) && !port->link->knows_routes &&
		    !range_is_point_to_point(&port->link->link))
			buffer_add_text(grouping_add(&grouping, node->name), port->best->netdev);
	}

	const struct finding_words words = {
		ID_ROUTING_ASSUMED,
		SEVERITY_NOTE,
		"routed rails",
		"These rails are in different subnets, and were compared as if routers joined "
		"them. The recordings have no routes to confirm that.",
		"Record the hosts again with this release, or test the paths with rdma-mapctl "
		"ping.",
	};

	grouping_report(&grouping, inventory->findings, words);
}

static void match_routed_rails(struct inventory *inventory)
{
	struct routed_search search = { inventory, .links = count_links(inventory) };

	find_apart_host(&search);
	for (size_t start = 0, end; start < inventory->attachments.count; start = end) {
		end = RUN_END(inventory->attachments, start, attachment_compare_nodes);
		collect_host(&search, start, end);
	}
	ARRAY_FOR_EACH(port, search.ports) {
		port->rail = port;
		inventory->findings->failed |= ARRAY_APPEND(search.sorted, port) != 0;
	}
	join_all(&search);
	ARRAY_FOR_EACH(port, search.ports)
		assign(&search, port);
	report_assumed_routing(&search);
	free(search.sorted.items);
	free(search.ports.items);
	free(search.links.items);
}

/*
 * Card models. Cards of one model have the same PCI device id and board id. A card whose recording
 * has no board id joins the others with its PCI device id, if those all have one board id.
 */

static int compare_chips(const void *left, const void *right)
{
	const struct card *const *a = left;
	const struct card *const *b = right;

	return COMPARE((*a)->pci_device_id, (*b)->pci_device_id);
}

static int compare_boards(const void *left, const void *right)
{
	const struct card *const *a = left;
	const struct card *const *b = right;
	const int order = compare_chips(left, right);

	return order ? order : strcmp((*a)->board_id, (*b)->board_id);
}

/* @cards share a PCI device id and are sorted by board id, so the unknown boards come first. */
static void number_boards(struct inventory *inventory, struct card *const *cards, size_t count)
{
	size_t known = 0;

	while (known < count && !cards[known]->board_id[0])
		known++;

	const bool one_board = known == count || !compare_boards(&cards[known], &cards[count - 1]);

	for (size_t i = 0; i < count; i++) {
		inventory->models += !i || (!one_board && compare_boards(&cards[i - 1], &cards[i]));
		cards[i]->model = inventory->models - 1;
	}
}

static void match_models(struct inventory *inventory)
{
	ARRAY(struct card *) cards = { 0 };

	inventory->models = 1;
	ARRAY_FOR_EACH(each, inventory->attachments)
		if (each->card.pci_device_id >= 0 || each->card.board_id[0])
			inventory->findings->failed |= ARRAY_APPEND(cards, &each->card) != 0;
	SORT(cards, compare_boards);
	for (size_t start = 0, end; start < cards.count; start = end) {
		end = RUN_END(cards, start, compare_chips);
		number_boards(inventory, &cards.items[start], end - start);
	}
	free(cards.items);
}

void inventory_match(struct inventory *inventory)
{
	match_prefixes(inventory);
	match_cables(inventory);
	match_routed_rails(inventory);
	match_models(inventory);
}
