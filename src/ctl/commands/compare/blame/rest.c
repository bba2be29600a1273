/* SPDX-License-Identifier: BSD-2-Clause */
/* The failures that have no culprit. */
#include "ctl/commands/compare/blame/stages.h"

#define MAX_PAIRS_NAMED 5

static void add_fault_of_pair(struct analysis *analysis, const struct observation *all,
			      size_t count)
{
	analysis_add_fault(analysis, FAULT_PAIR, all->candidate, all, count);
}

static void add_fault_of_rest(struct analysis *analysis, const struct observation *all,
			      size_t count)
{
	const bool none_works = analysis->mesh->failures == analysis->mesh->paths.count;

	analysis_add_fault(analysis, none_works ? FAULT_ALL_FAIL : FAULT_REST, MESH_NONE, all,
			   count);
}

void blame_rest(struct analysis *analysis)
{
	struct mesh *mesh = analysis->mesh;
	const size_t pairs = paths_spread(mesh, &analysis->open).host_pairs;
	const bool named = pairs <= (mesh->failures == mesh->paths.count ? 1 : MAX_PAIRS_NAMED);

	ARRAY_FOR_EACH(path, analysis->open) {
		const size_t pair =
			pair_number(mesh_end_of(mesh, *path, MESH_FROM)->host,
				    mesh_end_of(mesh, *path, MESH_TO)->host, mesh->hosts.count);

		analysis_observe(analysis, (struct observation){ named ? pair : 0, .path = *path });
	}
	analysis_evaluate(analysis, named ? add_fault_of_pair : add_fault_of_rest);
}
