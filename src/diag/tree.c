/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds the tree of devices, ports, netdevs and addresses, and draws it for Graphviz. */
#include "diag/tree.h"

#include <stdio.h>

#include "util/sorted.h"
#include "util/text.h"

/* A netdev above a port. */
struct branch {
	const struct host_port *port;
	const struct host_link *link;
	const struct stack_path *path; /* NULL if only the GID table or rdma_cm ties the two */
	const struct stack_path *below;
};

typedef ARRAY(struct branch) branch_list;

struct walk {
	struct tree *tree;
	const struct stack *stack;
	struct sorted branches;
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

/* An address gets one node on this port, which lists the GID entries of all its answers. */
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

/* Branches are equal if they start at the same node of the tree. */
static int compare_branches(const void *left, const void *right)
{
	const struct branch *a = left;
	const struct branch *b = right;

	return a->port != b->port ? COMPARE((uintptr_t)a->port, (uintptr_t)b->port)
				  : COMPARE((uintptr_t)a->below, (uintptr_t)b->below);
}

static int list_unstacked(branch_list *branches, const struct stack *stack,
			  const struct host_link *link)
{
	const struct lookup on_ports = { .filter = { .netdev = link->name,
						     .flags = RDMAMAP_ANY_STATE } };

	LOOKUP_FOR_EACH(answer, stack->map, &on_ports) {
		const struct host_device *device =
			host_find_device(stack->host, answer->ibdev_index);
		const struct host_port *port = device ? host_find_port(device, answer->port) : NULL;

		if (port && !stack_find_path(stack, link, port) &&
		    ARRAY_APPEND(*branches, { .port = port, .link = link }))
			return -ENOMEM;
	}
	return 0;
}

/* A netdev without a path is listed once for each of its answers. */
static int list_branches(branch_list *branches, const struct stack *stack)
{
	ARRAY_FOR_EACH(link, stack->host->links)
		STACK_FOR_EACH_PATH(path, stack, link)
			if (ARRAY_APPEND(*branches,
					 { path->port, link, path, stack_below(stack, path) }))
				return -ENOMEM;
	ARRAY_FOR_EACH(link, stack->host->links)
		if (list_unstacked(branches, stack, link))
			return -ENOMEM;
	return 0;
}

static void add_unstacked(const struct walk *walk, const struct host_link *link, int32_t depth)
{
	enum reason reason = REASON_NONE;
	const int32_t state = stack_link_state(link, &reason);

	add_link(walk, link, depth, state, reason);
}

static void add_branches(const struct walk *walk, const struct stack_path *below, int32_t depth)
{
	const struct branch key = { .port = walk->port, .below = below };
	const struct host_link *previous = NULL;

	SORTED_FOR_EACH(const struct branch, branch,
			sorted_find(walk->branches, &key, compare_branches)) {
		const struct stack_path *path = branch->path;

		if (path) {
			add_link(walk, branch->link, depth,
				 path->excluded ? RDMAMAP_STATE_UNUSABLE : path->state,
				 path->excluded ? REASON_EXCLUDED : path->reason);
			add_branches(walk, path, depth + 1);
		} else if (branch->link != previous) {
			add_unstacked(walk, branch->link, depth);
		}
		previous = branch->link;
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
	add_branches(walk, NULL, 2);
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
	branch_list branches = { 0 };

	tree->failed = list_branches(&branches, stack) ||
		       SORTED_BUILD(&walk.branches, branches, NULL, compare_branches);
	ARRAY_FOR_EACH(device, stack->host->devices)
		add_device(&walk, device);
	add_portless(&walk);
	sorted_free(&walk.branches);
	free(branches.items);
	return tree->failed ? -ENOMEM : 0;
}

/* In a label a backslash starts an escape, and an ampersand an entity. */
static void add_label_text(struct buffer *out, const char *text)
{
	char shown[512];

	for (const char *at = text_escape(shown, sizeof(shown), text, TEXT_PRINTABLE); *at; at++) {
		if (*at == '"' || *at == '\\')
			buffer_add(out, "\\", 1);
		if (*at == '&')
			buffer_add_text(out, "&amp;");
		else
			buffer_add(out, at, 1);
	}
}

/* Each node of the tree has a vertex. Those of one netdev or address are drawn as one. */
struct vertex {
	const struct tree_node *node;
	const struct vertex *below;
	const struct vertex *earlier; /* the previous vertex of the same netdev or address */
	struct vertex *first;	      /* the first such vertex, which may be this one */
	const struct tree_node *best; /* in the first vertex: the node in the best state */
};

static int compare_things(const struct tree_node *a, const struct tree_node *b)
{
	if (!a->link && !b->link)
		return COMPARE(a, b);
	if (a->link != b->link)
		return COMPARE((uintptr_t)a->link, (uintptr_t)b->link);
	return a->kind != b->kind ? COMPARE(a->kind, b->kind) : strcmp(a->name, b->name);
}

static int compare_vertices(const void *left, const void *right)
{
	const struct vertex *a = *(const struct vertex *const *)left;
	const struct vertex *b = *(const struct vertex *const *)right;
	const int order = compare_things(a->node, b->node);

	return order ? order : COMPARE(a, b);
}

static void connect_vertices(const struct tree *tree, struct vertex *vertices,
			     struct vertex **sorted)
{
	for (size_t i = 0; i < tree->nodes.count; i++) {
		const struct tree_node *node = &tree->nodes.items[i];
		const struct vertex *below = i ? &vertices[i - 1] : NULL;

		while (below && below->node->depth >= node->depth)
			below = below->below;
		vertices[i] = (struct vertex){ node, below, NULL, &vertices[i], node };
		sorted[i] = &vertices[i];
	}
	array_sort(sorted, tree->nodes.count, sizeof(struct vertex *), compare_vertices);
	for (size_t i = 1; i < tree->nodes.count; i++) {
		struct vertex *vertex = sorted[i];

		if (compare_things(sorted[i - 1]->node, vertex->node) != 0)
			continue;
		vertex->earlier = sorted[i - 1];
		vertex->first = sorted[i - 1]->first;
		if (vertex->node->state < vertex->first->best->state)
			vertex->first->best = vertex->node;
	}
}

static const char *colour_of(int32_t state)
{
	if (state <= RDMAMAP_STATE_ACTIVE)
		return "black";
	return state == RDMAMAP_STATE_STANDBY ? "orange" : "red";
}

static void write_node(struct buffer *out, const struct vertex *vertices,
		       const struct vertex *vertex)
{
	static const char *const shapes[] = { [TREE_DEVICE] = "box3d",
					      [TREE_PORT] = "box",
					      [TREE_NETDEV] = "ellipse",
					      [TREE_ADDRESS] = "note" };
	const struct tree_node *node = vertex->node;
	const struct tree_node *best = vertex->best;

	buffer_printf(out, "\tn%td [shape=%s, color=%s, label=\"", vertex - vertices,
		      shapes[node->kind], colour_of(best->state));
	add_label_text(out, node->name);
	if (node->kind != TREE_ADDRESS && node->detail[0]) {
		buffer_add_text(out, "\\n");
		add_label_text(out, node->detail);
	}
	if (best->reason) {
		buffer_add_text(out, "\\n");
		add_label_text(out, best->reason);
	}
	buffer_add_text(out, "\"];\n");
}

static bool is_drawn(const struct vertex *vertex)
{
	for (const struct vertex *other = vertex->earlier; other; other = other->earlier)
		if (other->below && other->below->first == vertex->below->first)
			return true;
	return false;
}

static const struct tree_node *port_of(const struct vertex *vertex)
{
	while (vertex->below && vertex->node->depth > 1)
		vertex = vertex->below;
	return vertex->node;
}

/* An address has an edge for each port that gives it a GID, labelled with the entries. */
static void write_edge(struct buffer *out, const struct vertex *vertices,
		       const struct vertex *vertex)
{
	const struct tree_node *node = vertex->node;
	const struct tree_node *below = vertex->below->node;
	const bool has_gid = node->answer && node->answer->gid_index >= 0;

	if (!has_gid && is_drawn(vertex))
		return;
	buffer_printf(out, "\tn%td -> n%td", vertex->first - vertices,
		      vertex->below->first - vertices);
	if (has_gid) {
		buffer_add_text(out, " [label=\"");
		add_label_text(out, port_of(vertex)->name);
		buffer_add_text(out, "\\n");
		add_label_text(out, node->detail);
		buffer_add_text(out, "\"]");
	} else if (below->state && node->state > below->state) {
		buffer_printf(out, " [style=dashed, color=%s]", colour_of(node->state));
	}
	buffer_add_text(out, ";\n");
}

void tree_write_dot(struct buffer *out, const struct tree *tree)
{
	struct vertex *vertices = calloc(tree->nodes.count + 1, sizeof(*vertices));
	struct vertex **sorted = calloc(tree->nodes.count + 1, sizeof(struct vertex *));

	out->failed |= !vertices || !sorted;
	if (vertices && sorted) {
		connect_vertices(tree, vertices, sorted);
		buffer_add_text(out, "digraph stacking {\n\trankdir=LR;\n");
		for (const struct vertex *vertex = vertices; vertex->node; vertex++) {
			if (!vertex->earlier)
				write_node(out, vertices, vertex);
			if (vertex->below)
				write_edge(out, vertices, vertex);
		}
		buffer_add_text(out, "}\n");
	}
	free(sorted);
	free(vertices);
}
