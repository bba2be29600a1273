/* SPDX-License-Identifier: BSD-2-Clause */
/* The tree for Graphviz, where a netdev or an address is one node whatever it is stacked on. */
#include "ctl/commands/tree/nodes.h"
#include "util/text.h"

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

/* What the drawing needs of each node of the tree, in the same order. */
struct vertex {
	const struct tree_node *node;
	const struct vertex *below;
	const struct vertex *earlier; /* the last one before it that is the same thing */
	struct vertex *first;	      /* the first such one, which may be itself */
	const struct tree_node *best; /* in the first: which of them is in the best state */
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
