/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdio.h>

#include "ctl/commands/tree/nodes.h"
#include "util/text.h"

struct walk {
	struct tree *tree;
	const struct stack *stack;
	const struct host_device *device; /* NULL among the netdevs that have no port */
	const struct host_port *port;
};

static struct tree_node *add_node(struct tree *tree, enum tree_kind kind, int32_t depth)
{
	struct tree_node *node = ARRAY_ADD(tree->nodes);

	if (!node) {
		tree->failed = true;
		return &tree->spare;
	}
	*node = (struct tree_node){ .kind = kind, .depth = depth };
	for (struct tree_node *elder = node; elder-- > tree->nodes.items;)
		if (elder->depth <= depth) {
			elder->has_next_sibling = elder->depth == depth;
			break;
		}
	return node;
}

static void add_entry(struct tree_node *node, const struct rdmamap_answer *answer)
{
	const size_t used = strlen(node->detail);

	if (answer->gid_index < 0)
		return;
	snprintf(node->detail + used, sizeof(node->detail) - used, "%s%s%sindex %d",
		 used ? ", " : "", rdmamap_gid_type_name(answer->gid_type),
		 answer->gid_type > 0 ? " " : "", answer->gid_index);
}

static bool is_on_port(const struct walk *walk, const struct rdmamap_answer *answer)
{
	return walk->device && answer->ibdev_index == walk->device->index &&
	       answer->port == walk->port->number;
}

static bool belongs_here(const struct walk *walk, const struct rdmamap_answer *answer)
{
	return answer->address[0] && (!answer->device[0] || is_on_port(walk, answer));
}

/* One node stands for all the answers of an address here, and is made for the first of them. */
static void add_address(const struct walk *walk, const struct host_link *link,
			const struct rdmamap_answer *answer, int32_t depth)
{
	const struct lookup lookup = { .address = answer_address(answer),
				       .filter = { .flags = LOOKUP_EVERYTHING,
						   .ifindex = answer->ifindex } };
	struct tree_node *node = NULL;

	LOOKUP_FOR_EACH(same, walk->stack->map, &lookup) {
		if (same->prefix_len != answer->prefix_len || !belongs_here(walk, same))
			continue;
		if (!node && same != answer)
			return;
		if (!node) {
			node = add_node(walk->tree, TREE_ADDRESS, depth);
			node->link = link;
			node->answer = answer;
			node->state = answer->state;
			node->reason = answer->reason[0] ? answer->reason : NULL;
			snprintf(node->name, sizeof(node->name), "%s/%d", answer->address,
				 answer->prefix_len);
			if (answer->label[0] && strcmp(answer->label, link->name) != 0)
				snprintf(node->detail, sizeof(node->detail), "alias %s",
					 answer->label);
		}
		add_entry(node, same);
	}
}

static void add_addresses(const struct walk *walk, const struct host_link *link, int32_t depth)
{
	const struct lookup lookup = lookup_of_netdev(link->name);

	LOOKUP_FOR_EACH(answer, walk->stack->map, &lookup)
		if (belongs_here(walk, answer))
			add_address(walk, link, answer, depth);
}

static void add_link(const struct walk *walk, const struct host_link *link, int32_t depth,
		     int32_t state, enum reason reason)
{
	struct tree_node *node = add_node(walk->tree, TREE_NETDEV, depth);
	char kind[48];

	node->link = link;
	node->state = state;
	node->reason = state == RDMAMAP_STATE_ACTIVE ? NULL : reason_name(reason);
	TEXT_COPY(node->name, link->name);
	if (link->vlan_id >= 0)
		snprintf(kind, sizeof(kind), "vlan %d", link->vlan_id);
	else
		snprintf(kind, sizeof(kind), "%s%s%s", link->kind,
			 *host_bond_mode_name(link) ? " " : "", host_bond_mode_name(link));
	snprintf(node->detail, sizeof(node->detail), "%s%s%smtu %d", kind,
		 host_link_is_on_foreign_parent(link) ? " from another namespace" : "",
		 *kind ? ", " : "", link->mtu);
	add_addresses(walk, link, depth + 1);
}

static void add_paths(const struct walk *walk, const struct stack_path *below, int32_t depth)
{
	const struct stack *stack = walk->stack;

	ARRAY_FOR_EACH(link, stack->host->links) {
		const struct stack_path *path = stack_find_path(stack, link, walk->port);

		if (path && stack_below(stack, path) == below) {
			add_link(walk, link, depth,
				 path->excluded ? RDMAMAP_STATE_UNUSABLE : path->state,
				 path->excluded ? REASON_EXCLUDED : path->reason);
			if (path->carries)
				add_paths(walk, path, depth + 1);
		}
	}
}

/* The netdevs that only the GID table or rdma_cm ties to the port. */
static void add_unstacked(const struct walk *walk)
{
	ARRAY_FOR_EACH(link, walk->stack->host->links) {
		struct lookup lookup = lookup_of_netdev(link->name);
		enum reason reason = REASON_NONE;
		const int32_t state = stack_link_state(link, &reason);

		lookup.filter.device = walk->device->name;
		lookup.filter.port = walk->port->number;
		if (!stack_find_path(walk->stack, link, walk->port) &&
		    lookup_best(walk->stack->map, &lookup))
			add_link(walk, link, 2, state, reason);
	}
}

static void add_port(const struct walk *walk)
{
	const struct host_port *port = walk->port;
	struct tree_node *node = add_node(walk->tree, TREE_PORT, 1);
	const bool active = host_port_is_active(port);

	node->state = active ? RDMAMAP_STATE_ACTIVE : RDMAMAP_STATE_DOWN;
	node->reason = active ? NULL : reason_name(REASON_PORT_DOWN);
	if (host_port_lacks_roce(port)) {
		node->state = RDMAMAP_STATE_UNUSABLE;
		node->reason = reason_name(REASON_ROCE_DISABLED);
	}
	snprintf(node->name, sizeof(node->name), "%s:%d", walk->device->name, port->number);
	snprintf(node->detail, sizeof(node->detail), "%s, %s",
		 rdmamap_transport_name(port->transport), rdmamap_port_state_name(port->state));
	add_paths(walk, NULL, 2);
	add_unstacked(walk);
}

static void add_device(struct walk *walk, const struct host_device *device)
{
	const struct lookup by_name = { .filter.device = device->name };
	const struct rdmamap_answer *best = lookup_anything(walk->stack->map, &by_name);
	struct tree_node *node = add_node(walk->tree, TREE_DEVICE, 0);

	TEXT_COPY(node->name, device->name);
	TEXT_COPY(node->detail, device->pci);
	if (device->management_only || (best && answer_reason(best) == REASON_EXCLUDED)) {
		node->state = RDMAMAP_STATE_UNUSABLE;
		node->reason = reason_name(device->management_only ? REASON_MANAGEMENT_ONLY
								   : REASON_EXCLUDED);
	}
	if (device->management_only)
		return;
	walk->device = device;
	ARRAY_FOR_EACH(port, device->ports) {
		walk->port = port;
		add_port(walk);
	}
}

static void add_portless(struct walk *walk)
{
	walk->device = NULL;
	ARRAY_FOR_EACH(link, walk->stack->host->links) {
		const struct lookup lookup = lookup_of_netdev(link->name);
		const struct rdmamap_answer *best = lookup_anything(walk->stack->map, &lookup);

		if (best && best->address[0] && !best->device[0] &&
		    !stack_first_path(walk->stack, link) && answer_reason(best) != REASON_LOOPBACK)
			add_link(walk, link, 0, RDMAMAP_STATE_UNUSABLE,
				 answer_reason(best) == REASON_EXCLUDED ? REASON_EXCLUDED
									: REASON_NO_RDMA_DEVICE);
	}
}

int tree_build(struct tree *tree, const struct stack *stack)
{
	struct walk walk = { .tree = tree, .stack = stack };

	ARRAY_FOR_EACH(device, stack->host->devices)
		add_device(&walk, device);
	add_portless(&walk);
	return tree->failed ? -ENOMEM : 0;
}
