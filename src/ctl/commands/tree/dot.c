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

static bool is_same(const struct tree_node *a, const struct tree_node *b)
{
	return a == b || (a->link && a->link == b->link && a->kind == b->kind &&
			  strcmp(a->name, b->name) == 0);
}

static const struct tree_node *first_like(const struct tree *tree, const struct tree_node *node)
{
	const struct tree_node *first = tree->nodes.items;

	while (!is_same(first, node))
		first++;
	return first;
}

static const struct tree_node *ancestor(const struct tree_node *node, int32_t depth)
{
	while (node->depth > depth)
		node--;
	return node;
}

static const char *colour_of(int32_t state)
{
	if (state <= RDMAMAP_STATE_ACTIVE)
		return "black";
	return state == RDMAMAP_STATE_STANDBY ? "orange" : "red";
}

static void write_node(struct buffer *out, const struct tree *tree, const struct tree_node *node)
{
	static const char *const shapes[] = { [TREE_DEVICE] = "box3d",
					      [TREE_PORT] = "box",
					      [TREE_NETDEV] = "ellipse",
					      [TREE_ADDRESS] = "note" };
	const struct tree_node *best = node;

	ARRAY_FOR_EACH(other, tree->nodes)
		if (other->state < best->state && is_same(other, node))
			best = other;
	buffer_printf(out, "\tn%td [shape=%s, color=%s, label=\"", node - tree->nodes.items,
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

static bool is_drawn(const struct tree *tree, const struct tree_node *node)
{
	const struct tree_node *below = ancestor(node, node->depth - 1);

	for (const struct tree_node *other = tree->nodes.items; other < node; other++)
		if (other->depth && is_same(other, node) &&
		    is_same(ancestor(other, other->depth - 1), below))
			return true;
	return false;
}

/* An address has an edge for each port that gives it a GID, labelled with the entries. */
static void write_edge(struct buffer *out, const struct tree *tree, const struct tree_node *node)
{
	const struct tree_node *below = ancestor(node, node->depth - 1);
	const bool has_gid = node->answer && node->answer->gid_index >= 0;

	if (!has_gid && is_drawn(tree, node))
		return;
	buffer_printf(out, "\tn%td -> n%td", first_like(tree, node) - tree->nodes.items,
		      first_like(tree, below) - tree->nodes.items);
	if (has_gid) {
		buffer_add_text(out, " [label=\"");
		add_label_text(out, ancestor(node, 1)->name);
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
	buffer_add_text(out, "digraph stacking {\n\trankdir=LR;\n");
	ARRAY_FOR_EACH(node, tree->nodes) {
		if (first_like(tree, node) == node)
			write_node(out, tree, node);
		if (node->depth)
			write_edge(out, tree, node);
	}
	buffer_add_text(out, "}\n");
}
