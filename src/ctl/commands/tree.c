/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-mapctl tree: prints what is stacked on each port, as text, JSON or a Graphviz graph. */
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>

#include "ctl/common/command.h"
#include "ctl/output/writer.h"
#include "diag/tree.h"
#include "query/fields.h"

struct strokes {
	const char *branch;
	const char *last_branch;
	const char *trunk;
};

static const struct strokes *choose_strokes(void)
{
	static const struct strokes unicode = { "├─ ", "└─ ", "│  " };
	static const struct strokes ascii = { "|- ", "`- ", "|  " };

	setlocale(LC_CTYPE, "");
	return strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? &unicode : &ascii;
}

static void write_line(struct buffer *out, const struct tree_node *node)
{
	buffer_add_text(out, colour_code(node->kind == TREE_ADDRESS ? COLOUR_NONE : COLOUR_BOLD));
	writer_shown(out, node->name);
	buffer_printf(out, "%s%s", colour_code(COLOUR_NONE), node->detail[0] ? "  " : "");
	writer_shown(out, node->detail);
	if (node->reason) {
		buffer_printf(out, "  %s%s (",
			      colour_code(node->state == RDMAMAP_STATE_STANDBY ? COLOUR_YELLOW
									       : COLOUR_RED),
			      rdmamap_state_name(node->state));
		writer_shown(out, node->reason);
		buffer_printf(out, ")%s", colour_code(COLOUR_NONE));
	}
	buffer_add(out, "\n", 1);
}

static void write_text(struct buffer *out, const struct tree *tree)
{
	const struct strokes *strokes = choose_strokes();
	uint64_t open = 0; /* a bit for each depth at which a sibling is still to come */

	ARRAY_FOR_EACH(node, tree->nodes) {
		const uint64_t bit = UINT64_C(1) << (node->depth & 63);

		for (int32_t depth = 1; depth < node->depth; depth++)
			buffer_add_text(out, open >> (depth & 63) & 1 ? strokes->trunk : "   ");
		if (node->depth)
			buffer_add_text(out, node->has_next_sibling ? strokes->branch
								    : strokes->last_branch);
		open = node->has_next_sibling ? open | bit : open & ~bit;
		write_line(out, node);
	}
	if (!tree->nodes.count)
		buffer_add_text(out, "There is no RDMA device, and no address but loopback.\n");
}

/* Writes the nodes at @depth from position @at, and returns the position after the last of them. */
static size_t write_level(struct json_writer *json, const char *key, const struct tree *tree,
			  size_t at, int32_t depth)
{
	static const char *const kinds[] = { [TREE_DEVICE] = "device",
					     [TREE_PORT] = "port",
					     [TREE_NETDEV] = "netdev",
					     [TREE_ADDRESS] = "address" };

	json_begin_array(json, key);
	while (at < tree->nodes.count && tree->nodes.items[at].depth == depth) {
		const struct tree_node *node = &tree->nodes.items[at];

		json_begin_object(json, NULL);
		json_add_text(json, "kind", kinds[node->kind]);
		json_add_text(json, "name", node->name);
		json_add_optional_text(json, "state", rdmamap_state_name(node->state));
		json_add_optional_text(json, "reason", node->reason ? node->reason : "");
		json_add_optional_text(json, "text", node->detail);
		answer_write_json(json, "answer", node->answer);
		at = write_level(json, "children", tree, at + 1, depth + 1);
		json_end_object(json);
	}
	json_end_array(json);
	return at;
}

static void write_json(struct buffer *out, const struct tree *tree)
{
	struct json_writer json = json_begin_document(out);

	write_level(&json, "tree", tree, 0, 0);
	json_end_document(&json);
}

static int run(struct invocation *invocation)
{
	const bool dot = option_value(invocation, "--dot");
	struct stack stack = { 0 };
	struct tree tree = { 0 };
	struct buffer out = { 0 };

	if (dot && invocation->json)
		return fail(STATUS_BAD_INPUT, "give --dot or --json, not both");

	const int status = source_load(&invocation->source, SOURCE_HOST);

	if (status)
		return status;
	out.failed = stack_of_map(&stack, &invocation->source.host, &invocation->source.map) ||
		     tree_build(&tree, &stack);
	if (!out.failed && dot)
		tree_write_dot(&out, &tree);
	else if (!out.failed)
		(invocation->json ? write_json : write_text)(&out, &tree);
	free(tree.nodes.items);
	stack_free(&stack);
	return print_buffer(&out, STATUS_OK);
}

const struct command command_tree = {
	.name = "tree",
	.arguments = "",
	.summary = "Draw the netdevs and addresses that are stacked on each port.",
	.options = (const struct command_option[]){ OPTION("--dot", NULL, "write for Graphviz"),
						    { 0 } },
	.run = run,
	.takes = TAKES_JSON,
};
