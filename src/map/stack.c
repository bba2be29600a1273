/* SPDX-License-Identifier: BSD-2-Clause */
/* Works out which netdevs are stacked on which RDMA ports, by climbing up from each port. */
#include "map/stack.h"

#include <linux/if_ether.h>
#include <stdlib.h>

/* The kernel allows a depth of 8. This limit guards against edited or damaged recordings. */
#define MAX_DEPTH 16
#define IPOIB_GID_AT (MAC_MAX_BYTES - GID_BYTES)

/* One netdev's place in the stack. The numbers are positions in host->links or stack->paths. */
struct stack_node {
	int32_t first_child;
	int32_t next_sibling;
	int32_t first_member;
	int32_t next_member;
	int32_t first_path;
	bool leaves_namespace;
	bool has_own_port;
};

static struct stack_node *node_of(const struct stack *stack, const struct host_link *link)
{
	return &stack->nodes[link - stack->host->links.items];
}

static const struct stack_path *path_at(const struct stack *stack, int32_t position)
{
	return position == STACK_NONE ? NULL : &stack->paths.items[position];
}

const struct stack_path *stack_first_path(const struct stack *stack, const struct host_link *link)
{
	return path_at(stack, node_of(stack, link)->first_path);
}

const struct stack_path *stack_next_path(const struct stack *stack, const struct stack_path *path)
{
	return path_at(stack, path->next);
}

const struct stack_path *stack_below(const struct stack *stack, const struct stack_path *path)
{
	return path_at(stack, path->below);
}

const struct stack_path *stack_bottom(const struct stack *stack, const struct stack_path *path)
{
	while (path->below != STACK_NONE)
		path = &stack->paths.items[path->below];
	return path;
}

const struct stack_path *stack_find_path(const struct stack *stack, const struct host_link *link,
					 const struct host_port *port)
{
	const struct stack_path *path = stack_first_path(stack, link);

	while (path && path->port != port)
		path = stack_next_path(stack, path);
	return path;
}

static bool is_bottom(const void *path)
{
	return ((const struct stack_path *)path)->below == STACK_NONE;
}

static int compare_ports(const void *a, const void *b)
{
	return COMPARE((uintptr_t)((const struct stack_path *)a)->port,
		       (uintptr_t)((const struct stack_path *)b)->port);
}

const struct stack_path *stack_port_path(const struct stack *stack, const struct host_port *port)
{
	const struct stack_path key = { .port = port };
	const struct stack_path *child = NULL;

	SORTED_FOR_EACH(const struct stack_path, path,
			sorted_find(stack->bottoms, &key, compare_ports)) {
		if (!path->link->parent || !host_link_is_ipoib(path->link))
			return path;
		child = child ? child : path;
	}
	return child;
}

const struct host_link *stack_parent(const struct host *host, const struct host_link *link)
{
	if (!host_link_is_on_parent(link) || link->parent_foreign)
		return NULL;
	return host_find_link(host, link->parent);
}

const struct host_link *stack_lowest(const struct host *host, const struct host_link *link)
{
	for (int32_t i = 0; i < MAX_DEPTH && stack_parent(host, link); i++)
		link = stack_parent(host, link);
	return link;
}

static const struct host_link *link_at(const struct stack *stack, int32_t position)
{
	return position == STACK_NONE ? NULL : &stack->host->links.items[position];
}

const struct host_link *stack_first_member(const struct stack *stack,
					   const struct host_link *master)
{
	return link_at(stack, node_of(stack, master)->first_member);
}

const struct host_link *stack_next_member(const struct stack *stack, const struct host_link *member)
{
	return link_at(stack, node_of(stack, member)->next_member);
}

bool stack_leaves_namespace(const struct stack *stack, const struct host_link *link)
{
	return node_of(stack, link)->leaves_namespace;
}

int32_t stack_link_state(const struct host_link *link, enum reason *reason)
{
	if (link->up && link->carrier)
		return RDMAMAP_STATE_ACTIVE;
	*reason = link->up ? REASON_NO_CARRIER : REASON_NETDEV_DOWN;
	return RDMAMAP_STATE_DOWN;
}

const struct host_gid *stack_ipoib_gid(const struct host_link *link, const struct host_port *port)
{
	ARRAY_FOR_EACH(entry, port->gids)
		if (memcmp(entry->gid, link->mac.bytes + IPOIB_GID_AT, GID_BYTES) == 0)
			return entry;
	return NULL;
}

static void worsen(struct stack_path *path, int32_t state, enum reason reason)
{
	/* A netdev that is switched off explains a missing carrier above it, and below it. */
	if (state > path->state || (state == RDMAMAP_STATE_DOWN && !path->link->up)) {
		path->state = state;
		path->reason = reason;
	}
}

static int32_t rank(const struct stack_path *path)
{
	return path->excluded * RDMAMAP_STATE_UNUSABLE + path->state;
}

const struct stack_path *stack_best_path(const struct stack *stack, const struct host_link *link)
{
	const struct stack_path *best = stack_first_path(stack, link);

	STACK_FOR_EACH_PATH(path, stack, link)
		if (rank(path) < rank(best))
			best = path;
	return best;
}

const struct stack_path *stack_excluded_active(const struct stack *stack,
					       const struct host_link *link)
{
	STACK_FOR_EACH_PATH(path, stack, link)
		if (path->state == RDMAMAP_STATE_ACTIVE &&
		    stack_best_path(stack, link)->state != path->state)
			return path;
	return NULL;
}

/*
 * A stack that is made from a map has no configuration. There, a netdev counts as excluded if all
 * its rows have the reason "excluded", as do the rows of every netdev above it.
 */
static bool excludes_netdev(const struct stack *stack, const struct host_link *link)
{
	if (!stack->map)
		return config_excludes_netdev(stack->config, link->name);

	const struct lookup rows = lookup_of_netdev(link->name);
	bool excluded = false;

	LOOKUP_FOR_EACH(answer, stack->map, &rows) {
		if (answer_reason(answer) == REASON_EXCLUDED)
			excluded = true;
		else if (answer_reason(answer) != REASON_LOOPBACK)
			return false;
	}
	return excluded;
}

static bool excludes_port(const struct stack *stack, const struct host_device *device,
			  const struct host_port *port)
{
	if (!stack->map)
		return config_excludes_port(stack->config, device->name, port->number);

	const struct lookup rows = { .filter = { .device = device->name, .port = port->number } };
	const struct rdmamap_answer *best = lookup_anything(stack->map, &rows);

	return best && answer_reason(best) == REASON_EXCLUDED;
}

/*
 * Stores @path and returns its position. Returns STACK_NONE if the netdev already has a path to
 * that port which is as good.
 */
static int32_t keep(struct stack *stack, struct stack_path path)
{
	const struct stack_path *known = stack_find_path(stack, path.link, path.port);
	struct stack_node *node = node_of(stack, path.link);

	if (known && rank(known) <= rank(&path))
		return STACK_NONE;
	if (path.below != STACK_NONE)
		stack->paths.items[path.below].carries = true;
	if (known) {
		const ptrdiff_t position = known - stack->paths.items;

		path.next = known->next;
		path.carries = known->carries;
		stack->paths.items[position] = path;
		return (int32_t)position;
	}
	path.next = node->first_path;
	if (ARRAY_APPEND(stack->paths, path)) {
		stack->failed = true;
		return STACK_NONE;
	}
	node->first_path = (int32_t)(stack->paths.count - 1);
	return node->first_path;
}

static void apply_membership(struct stack_path *path, const struct host_link *member)
{
	const int32_t active = path->link->bond_active;

	if (member->member_failed)
		worsen(path, RDMAMAP_STATE_DOWN, REASON_NO_CARRIER);
	else if (member->member_backup || (active && active != member->ifindex))
		worsen(path, RDMAMAP_STATE_STANDBY, REASON_BACKUP);
}

/* Records the path from path.link, and then the paths from every netdev above it. */
static void climb(struct stack *stack, struct stack_path path)
{
	const struct host_link *link = path.link;
	enum reason reason = REASON_NONE;
	const int32_t state = stack_link_state(link, &reason);

	/* rdma_cm finds an InfiniBand port by the GID in a MAC, which a VXLAN or a VRF lacks. */
	if (path.port->transport == RDMAMAP_TRANSPORT_IB && link->mac.length != MAC_MAX_BYTES)
		return;
	worsen(&path, state, reason);
	path.excluded |= excludes_netdev(stack, link);
	path.below = keep(stack, path);
	if (path.below == STACK_NONE || ++path.depth == MAX_DEPTH)
		return;
	for (int32_t child = node_of(stack, link)->first_child; child != STACK_NONE;
	     child = stack->nodes[child].next_sibling) {
		path.link = &stack->host->links.items[child];
		climb(stack, path);
	}
	path.link = host_find_link(stack->host, link->master);
	if (path.link) {
		apply_membership(&path, link);
		climb(stack, path);
	}
}

/*
 * Returns the bond that @device offloads, or NULL. A card that bonds its ports in hardware shows
 * one RDMA port for the whole bond, although the kernel may name a member as its netdev. The sign
 * of this is another member on the same card that has no port.
 */
static const struct host_link *hardware_bond(const struct stack *stack,
					     const struct host_device *device,
					     const struct host_link *member)
{
	const struct host_link *bond = host_find_link(stack->host, member->master);

	if (!bond || !host_link_is(bond, "bond"))
		return NULL;
	for (const struct host_link *other = stack_first_member(stack, bond); other;
	     other = stack_next_member(stack, other))
		if (host_same_card(device->pci, other->pci) && !node_of(stack, other)->has_own_port)
			return bond;
	return NULL;
}

/*
 * The kernel does not name the netdev of an InfiniBand port, nor always that of an iWARP port. That
 * netdev is recognised by its MAC. Only IPoIB and hardware count, because the netdevs above them
 * may share the MAC.
 */
static bool can_be_unnamed_base(const void *item)
{
	const struct host_link *link = item;

	return host_link_is_ipoib(link) ||
	       (!link->kind[0] && link->mac.length == ETH_ALEN &&
		memcmp(link->mac.bytes, (const uint8_t[ETH_ALEN]){ 0 }, ETH_ALEN) != 0);
}

/* The MAC of an IPoIB netdev is a queue pair's number, which does not count here, and a GID. */
static int compare_macs(const void *left, const void *right)
{
	const struct mac_address *a = &((const struct host_link *)left)->mac;
	const struct mac_address *b = &((const struct host_link *)right)->mac;

	if (a->length != b->length)
		return COMPARE(a->length, b->length);
	return a->length == MAC_MAX_BYTES
		       ? memcmp(a->bytes + IPOIB_GID_AT, b->bytes + IPOIB_GID_AT, GID_BYTES)
		       : memcmp(a->bytes, b->bytes, a->length);
}

/* Returns the MAC of the netdevs that @entry shows to be the port's own. It is empty for none. */
static struct mac_address mac_of_gid(const struct host_port *port, const struct host_gid *entry)
{
	struct mac_address mac = { 0 };

	if (port->transport == RDMAMAP_TRANSPORT_IB) {
		mac.length = MAC_MAX_BYTES;
		memcpy(mac.bytes + IPOIB_GID_AT, entry->gid, GID_BYTES);
	} else if (port->transport == RDMAMAP_TRANSPORT_IWARP && entry == port->gids.items) {
		mac.length = ETH_ALEN;
		memcpy(mac.bytes, entry->gid, ETH_ALEN);
	}
	return mac;
}

static void climb_from_port(struct stack *stack, struct sorted by_mac,
			    const struct host_device *device, const struct host_port *port)
{
	const struct host *host = stack->host;
	const struct host_link *named = host_find_link(host, port->ifindex);
	struct stack_path path = { .device = device,
				   .port = port,
				   .state = RDMAMAP_STATE_ACTIVE,
				   .below = STACK_NONE,
				   .excluded = excludes_port(stack, device, port) };

	if (named && port->transport != RDMAMAP_TRANSPORT_IB) {
		const struct host_link *bond = port->transport == RDMAMAP_TRANSPORT_ROCE
						       ? hardware_bond(stack, device, named)
						       : NULL;

		path.link = bond ? bond : named;
		climb(stack, path);
		return;
	}
	ARRAY_FOR_EACH(entry, port->gids) {
		const struct host_link key = { .mac = mac_of_gid(port, entry) };

		SORTED_FOR_EACH(const struct host_link, link,
				sorted_find(by_mac, &key, compare_macs)) {
			path.link = link;
			climb(stack, path);
		}
	}
}

static void mark_foreign(struct stack *stack, const struct host_link *link, int32_t depth)
{
	if (!link || depth == MAX_DEPTH || node_of(stack, link)->leaves_namespace)
		return;
	node_of(stack, link)->leaves_namespace = true;
	for (int32_t child = node_of(stack, link)->first_child; child != STACK_NONE;
	     child = stack->nodes[child].next_sibling)
		mark_foreign(stack, &stack->host->links.items[child], depth + 1);
	mark_foreign(stack, host_find_link(stack->host, link->master), depth + 1);
}

static void connect_nodes(struct stack *stack)
{
	const struct host *host = stack->host;

	for (size_t i = 0; i < host->links.count; i++)
		stack->nodes[i] = (struct stack_node){ .first_child = STACK_NONE,
						       .next_sibling = STACK_NONE,
						       .first_member = STACK_NONE,
						       .next_member = STACK_NONE,
						       .first_path = STACK_NONE };
	for (size_t i = host->links.count; i-- > 0;) {
		const struct host_link *parent = stack_parent(host, &host->links.items[i]);
		const struct host_link *master = host_find_link(host, host->links.items[i].master);

		if (master) {
			stack->nodes[i].next_member = node_of(stack, master)->first_member;
			node_of(stack, master)->first_member = (int32_t)i;
		}
		if (parent) {
			stack->nodes[i].next_sibling = node_of(stack, parent)->first_child;
			node_of(stack, parent)->first_child = (int32_t)i;
		}
	}
	for (size_t i = 0; i < host->links.count; i++)
		if (host_link_is_on_foreign_parent(&host->links.items[i]))
			mark_foreign(stack, &host->links.items[i], 0);
	ARRAY_FOR_EACH(device, host->devices) {
		ARRAY_FOR_EACH(port, device->ports) {
			const struct host_link *own = host_find_link(host, port->ifindex);

			if (own)
				node_of(stack, own)->has_own_port = true;
		}
	}
}

static int build(struct stack *stack)
{
	const struct host *host = stack->host;
	struct sorted by_mac;

	stack->nodes = calloc(host->links.count + 1, sizeof(*stack->nodes));
	if (!stack->nodes || SORTED_BUILD(&by_mac, host->links, can_be_unnamed_base, compare_macs))
		return -ENOMEM;
	connect_nodes(stack);
	/* Last port first, so that each netdev's paths end up in the order of the ports. */
	for (size_t d = host->devices.count; d-- > 0;) {
		const struct host_device *device = &host->devices.items[d];

		for (size_t p = device->ports.count; !device->management_only && p-- > 0;)
			climb_from_port(stack, by_mac, device, &device->ports.items[p]);
	}
	sorted_free(&by_mac);
	return stack->failed
		       ? -ENOMEM
		       : SORTED_BUILD(&stack->bottoms, stack->paths, is_bottom, compare_ports);
}

int stack_build(struct stack *stack, const struct host *host, const struct config *config)
{
	*stack = (struct stack){ .host = host, .config = config };
	return build(stack);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct host_address *a = left;
	const struct host_address *b = right;

	if (a->ifindex != b->ifindex)
		return COMPARE(a->ifindex, b->ifindex);
	return memcmp(&a->address, &b->address, sizeof(a->address));
}

int stack_of_map(struct stack *stack, const struct host *host, const struct snapshot *map)
{
	*stack = (struct stack){ .host = host, .map = map };

	const int err = SORTED_BUILD(&stack->addresses, host->addresses, NULL, compare_addresses);

	return err ? err : build(stack);
}

void stack_free(struct stack *stack)
{
	free(stack->paths.items);
	free(stack->nodes);
	sorted_free(&stack->bottoms);
	sorted_free(&stack->addresses);
	*stack = (struct stack){ 0 };
}

struct match match_of_path(const struct stack_path *path, const struct host_address *address)
{
	return (struct match){ .address = address,
			       .link = path->link,
			       .device = path->device,
			       .port = path->port,
			       .path = path };
}

struct match match_of_answer(const struct stack *stack, const struct rdmamap_answer *answer)
{
	const struct host_address key = { .ifindex = answer->ifindex,
					  .address = answer_address(answer) };
	struct match match = { .link = host_find_link(stack->host, answer->ifindex),
			       .device = host_find_device(stack->host, answer->ibdev_index) };

	SORTED_FOR_EACH(const struct host_address, address,
			sorted_find(stack->addresses, &key, compare_addresses))
		if (address->prefix_len == answer->prefix_len)
			match.address = address;
	if (match.device)
		match.port = host_find_port(match.device, answer->port);
	if (match.link && match.port)
		match.path = stack_find_path(stack, match.link, match.port);
	return match;
}

const struct host_link *match_excluded_master(const struct stack *stack, const struct match *match)
{
	const struct host_link *master =
		match->path ? host_find_link(stack->host, match->link->master) : NULL;
	const struct stack_path *above =
		master ? stack_find_path(stack, master, match->port) : NULL;

	return above && above->excluded && !host_link_is(master, "vrf") ? master : NULL;
}
