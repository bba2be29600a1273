/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * On a routed fabric each rack or port has a subnet of its own, so a rail is what has the same
 * place in each host: the netdev's name, the PCI address or the device's name.
 */
#include <stdio.h>
#include <sys/param.h>

#include "ctl/commands/compare/groups.h"
#include "ctl/commands/compare/match/links.h"
#include "ctl/commands/compare/match/match.h"
#include "ctl/commands/compare/runs.h"

enum routed_key {
	BY_NETDEV,
	BY_PCI,
	BY_DEVICE,
	KEY_COUNT
};

/* A netdev whose subnet may be routed. */
struct routed_port {
	const struct attachment *best;
	const struct link_usage *link;
	size_t first; /* the attachments of its host */
	size_t end;
	bool suggests_router;
	size_t layer; /* how many such netdevs of its port come before it */
	char key[RDMAMAP_DEVICE_SIZE + 48];
	struct routed_port *rail; /* the port that stands for its rail, and has these: */
	size_t size;
	bool spans_subnets;
	bool has_small_subnet;
	bool has_sign_of_router;
};

/* The subnets of one host's netdevs. */
struct host_links {
	size_t small;
	size_t large;
	bool has_tiny;
	size_t rack; /* the hosts in the largest that has a gateway and not all hosts */
};

struct routed_search {
	struct cluster *cluster;
	link_list links;
	bool has_apart_host;		 /* with several rails */
	ARRAY(struct routed_port) ports; /* node by node */
	ARRAY(struct routed_port *) sorted;
};

static bool is_small(const struct routed_search *search, const struct link_usage *link)
{
	return 2 * link->hosts <= search->cluster->nodes.count;
}

/* The subnet of a netdev's best address of a family; NULL for any other attachment. */
static const struct link_usage *main_link(const struct routed_search *search, size_t first,
					  size_t position)
{
	const struct attachment *all = search->cluster->attachments.items;
	const struct attachment *each = &all[position];

	if (!each->leads || each->kind != GROUP_SUBNET || each->transport == RDMAMAP_TRANSPORT_IB)
		return NULL;
	for (size_t i = first; i < position; i++)
		if (all[i].leads && all[i].ifindex == each->ifindex &&
		    all[i].address.family == each->address.family)
			return NULL;
	return links_find(&search->links, &each->link);
}

static struct host_links survey_host(const struct routed_search *search, size_t first, size_t end)
{
	struct host_links links = { 0 };

	for (size_t i = first; i < end; i++) {
		const struct link_usage *link = main_link(search, first, i);

		if (!link)
			continue;
		*(is_small(search, link) ? &links.small : &links.large) += 1;
		links.has_tiny |= 3 * link->hosts <= search->cluster->nodes.count;
		if (link->has_gateway && link->hosts < search->cluster->nodes.count)
			links.rack = MAX(links.rack, link->hosts);
	}
	return links;
}

/* One subnet that few hosts share is a slip; that most of a host's are so is a plan. */
static bool is_apart(const struct host_links *links)
{
	return links->small > links->large && (links->small > 1 || links->has_tiny);
}

/* A subnet without a gateway is a rack's if it is about as large as the host's routed ones. */
static bool lacks_only_route(const struct link_usage *link, const struct host_links *links)
{
	return links->rack ? 2 * link->hosts > links->rack : is_apart(links);
}

static bool may_be_routed(const struct routed_search *search, const struct link_usage *link,
			  const struct host_links *links)
{
	const size_t hosts = search->cluster->nodes.count;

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

/* Hosts that are known to have no gateway at all can only join a rail that others route. */
static bool suggests_router(const struct link_usage *link, const struct host_links *links)
{
	return links->rack || !link->knows_routes || range_is_point_to_point(&link->link);
}

static void find_apart_host(struct routed_search *search)
{
	const struct cluster *cluster = search->cluster;

	for (size_t start = 0, end; start < cluster->attachments.count; start = end) {
		end = RUN_END(cluster->attachments, start, compare_attached_nodes);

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

static void collect_host(struct routed_search *search, size_t first, size_t end)
{
	struct cluster *cluster = search->cluster;
	const struct host_links links = survey_host(search, first, end);

	for (size_t i = first; i < end; i++) {
		const struct attachment *best = &cluster->attachments.items[i];
		const struct link_usage *link = main_link(search, first, i);

		if (link && may_be_routed(search, link, &links))
			cluster->findings->failed |=
				ARRAY_APPEND(search->ports,
					     { best, link, first, end,
					       suggests_router(link, &links),
					       count_layers(search, best), .size = 1 }) != 0;
		else if (link && range_is_point_to_point(&link->link))
			cluster->nodes.items[best->node].has_unmatched_port = true;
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

/* Returns how many different keys there are. */
static size_t sort_by(struct routed_search *search, enum routed_key key)
{
	size_t different = 0;

	ARRAY_FOR_EACH(port, search->ports)
		write_key(port, key);
	SORT(search->sorted, compare_keys_and_places);
	for (size_t i = 0; i < search->sorted.count; i = RUN_END(search->sorted, i, compare_keys))
		different++;
	return different;
}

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

/* Those that are still alone join the largest rail among @ports. */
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

/* The key on which the hosts agree best goes first; the others place what it leaves alone. */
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

static void assign(const struct routed_search *search, const struct routed_port *port)
{
	struct cluster *cluster = search->cluster;

	if (port->rail->size == 1)
		cluster->nodes.items[port->best->node].has_unmatched_port = true;
	for (size_t i = port->first; is_routed(port) && i < port->end; i++) {
		struct attachment *each = &cluster->attachments.items[i];

		if (each->kind != GROUP_SUBNET || each->ifindex != port->best->ifindex ||
		    compare_ranges(&each->link, &port->best->link))
			continue;
		each->kind = GROUP_ROUTED;
		each->rail = (size_t)(port->rail - search->ports.items);
		each->subnet = (struct range){ 0 };
	}
}

static void note_assumptions(const struct routed_search *search)
{
	struct cluster *cluster = search->cluster;
	struct grouping grouping = { 0 };
	struct finding *finding = NULL;

	ARRAY_FOR_EACH(port, search->ports)
		if (is_routed(port) && !port->link->knows_routes &&
		    !range_is_point_to_point(&port->link->link))
			buffer_add_text(grouping_add(&grouping,
						     cluster->nodes.items[port->best->node].name),
					port->best->netdev);
	if (grouping.entries.count) {
		finding = finding_add(cluster->findings, "routing-assumed", SEVERITY_NOTE,
				      "routed rails");
		buffer_add_text(&finding->evidence,
				"These rails are in different subnets, and were compared as if "
				"routers join them. The recordings hold no routes to show it.");
		buffer_add_text(
			&finding->fix,
			"Record the hosts again with this release, or run rdma-mapctl ping.");
	}
	grouping_finish(&grouping, cluster->findings, finding);
}

void match_routed_rails(struct cluster *cluster)
{
	struct routed_search search = { cluster, .links = links_count(cluster) };

	find_apart_host(&search);
	for (size_t start = 0, end; start < cluster->attachments.count; start = end) {
		end = RUN_END(cluster->attachments, start, compare_attached_nodes);
		collect_host(&search, start, end);
	}
	ARRAY_FOR_EACH(port, search.ports) {
		port->rail = port;
		cluster->findings->failed |= ARRAY_APPEND(search.sorted, port) != 0;
	}
	join_all(&search);
	ARRAY_FOR_EACH(port, search.ports)
		assign(&search, port);
	note_assumptions(&search);
	free(search.sorted.items);
	free(search.ports.items);
	free(search.links.items);
}
