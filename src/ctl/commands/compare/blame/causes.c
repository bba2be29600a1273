/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/blame/causes.h"

#include "ctl/commands/compare/runs.h"

#define MAX_CAUSES_SHOWN 4

struct mesh_cause {
	const char *name;
	const struct mesh_path *path;
	bool leads_to_host; /* such a path is the better example */
	size_t count;
};

typedef ARRAY(struct mesh_cause) mesh_causes;

static int compare_cause_names(const void *left, const void *right)
{
	return strcmp(((const struct mesh_cause *)left)->name,
		      ((const struct mesh_cause *)right)->name);
}

static int compare_causes(const void *left, const void *right)
{
	const struct mesh_cause *a = left;
	const struct mesh_cause *b = right;
	const int order =
		a->count != b->count ? COMPARE(b->count, a->count) : compare_cause_names(a, b);

	if (order)
		return order;
	if (a->leads_to_host != b->leads_to_host)
		return COMPARE(b->leads_to_host, a->leads_to_host);
	return COMPARE(a->path, b->path);
}

/* Leaves one example of each cause, the commonest first. */
static void count_causes(mesh_causes *causes)
{
	size_t kept = 0;

	SORT(*causes, compare_causes);
	for (size_t start = 0, end; start < causes->count; start = end) {
		end = RUN_END(*causes, start, compare_cause_names);
		causes->items[kept] = causes->items[start];
		causes->items[kept++].count = end - start;
	}
	causes->count = kept;
	SORT(*causes, compare_causes);
}

static void add_sentence(struct buffer *out, const char *text)
{
	buffer_printf(out, "%s%s", text, text[strlen(text) - 1] == '.' ? "" : ".");
}

static void add_example(struct finding *finding, const struct mesh *mesh,
			const struct mesh_path *path, size_t host)
{
	if (path->message) {
		buffer_add_text(&finding->evidence, " For example: ");
		add_sentence(&finding->evidence, mesh_text(mesh, path->message));
	}
	for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++) {
		if (!path->checks[side] ||
		    (host != MESH_NONE && mesh_end_of(mesh, path, side)->host != host))
			continue;
		buffer_printf(&finding->fix, " On %s: ", mesh_host_of(mesh, path, side)->name);
		add_sentence(&finding->fix, mesh_text(mesh, path->checks[side]));
	}
}

void causes_add(struct finding *finding, struct mesh *mesh, const mesh_path_list *paths,
		size_t host)
{
	mesh_causes causes = { 0 };

	ARRAY_FOR_EACH(path, *paths)
		if (ARRAY_APPEND(
			    causes,
			    { mesh_text(mesh, (*path)->cause), *path,
			      .leads_to_host = mesh_end_of(mesh, *path, MESH_TO)->host == host }))
			mesh->failed = true;
	count_causes(&causes);
	for (size_t i = 0; i < causes.count && i < MAX_CAUSES_SHOWN; i++)
		buffer_printf(&finding->evidence, "%s%s (%zu)",
			      i ? ", " : " Failed paths: ", causes.items[i].name,
			      causes.items[i].count);
	if (causes.count) {
		buffer_add_text(&finding->evidence,
				causes.count > MAX_CAUSES_SHOWN ? " and others." : ".");
		add_example(finding, mesh, causes.items->path, host);
	}
	free(causes.items);
}
