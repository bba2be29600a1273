/* SPDX-License-Identifier: BSD-2-Clause */
/* The paths that no rail takes, by what they share: their source, the peers' rail, or nothing. */
#include "ctl/commands/compare/blame/stages.h"

static size_t source_of(const struct mesh *mesh, const struct mesh_path *path)
{
	return mesh_end_of(mesh, path, MESH_FROM)->host;
}

static size_t rail_of(const struct mesh *mesh, const struct mesh_path *path)
{
	return mesh_end_of(mesh, path, MESH_TO)->rail;
}

/* The sources are the partners. */
static void observe_routes(struct analysis *analysis,
			   size_t (*candidate_of)(const struct mesh *, const struct mesh_path *))
{
	const struct mesh *mesh = analysis->mesh;

	ARRAY_FOR_EACH(path, analysis->open)
		if ((*path)->lacks_route)
			analysis_observe(analysis, (struct observation){
							   candidate_of ? candidate_of(mesh, *path)
									: MESH_NONE,
							   source_of(mesh, *path), .path = *path });
}

static size_t count_sources(const struct observation *all, size_t count)
{
	return observations_count_partners(all, count, false);
}

static bool share_a_rail(const struct mesh *mesh, const struct observation *all, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (rail_of(mesh, all[i].path) != rail_of(mesh, all->path))
			return false;
	return true;
}

/* What most hosts lack, on several rails, is one fault. */
static void check_all(struct analysis *analysis, const struct observation *all, size_t count)
{
	const size_t sources = count_sources(all, count);

	if (sources > 1 && 2 * sources > analysis->mesh->results &&
	    !share_a_rail(analysis->mesh, all, count))
		analysis_add_fault(analysis, FAULT_NO_ROUTE, MESH_NONE, all, count);
}

static void check_rail(struct analysis *analysis, const struct observation *all, size_t count)
{
	if (count_sources(all, count) > 1)
		analysis_add_fault(analysis,
				   all->candidate == MESH_NONE ? FAULT_NO_ROUTE
							       : FAULT_RAIL_NO_ROUTE,
				   all->candidate, all, count);
}

static void add_fault_of_source(struct analysis *analysis, const struct observation *all,
				size_t count)
{
	analysis_add_fault(analysis, FAULT_HOST_NO_ROUTE, all->candidate, all, count);
}

void blame_routes(struct analysis *analysis)
{
	observe_routes(analysis, NULL);
	analysis_evaluate(analysis, check_all);
	observe_routes(analysis, rail_of);
	analysis_evaluate(analysis, check_rail);
	observe_routes(analysis, source_of);
	analysis_evaluate(analysis, add_fault_of_source);
}
