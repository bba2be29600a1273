/* SPDX-License-Identifier: BSD-2-Clause */
/* Faults between the hosts: of rails, of the ways between rails, and between groups. */
#include "ctl/commands/compare/blame/stages.h"
#include "ctl/commands/compare/mesh/sets.h"

/* Fewer failures than this may be chance in a sparse sample. */
#define SYSTEMATIC 3

static size_t rail_at(const struct mesh *mesh, const struct mesh_path *path, enum mesh_side side)
{
	return mesh_end_of(mesh, path, side)->rail;
}

static bool crosses(const struct mesh *mesh, const struct mesh_path *path)
{
	const size_t from = rail_at(mesh, path, MESH_FROM);
	const size_t to = rail_at(mesh, path, MESH_TO);

	return from != MESH_NONE && to != MESH_NONE && from != to;
}

static void check_crossing(struct analysis *analysis, const struct observation *all, size_t count)
{
	size_t working = 0;

	for (size_t i = 0; i < count; i++) {
		if (!all[i].path->failed)
			return;
		working += all[i].partner_works;
	}
	if (working < SYSTEMATIC ||
	    observations_spread(analysis->mesh, all, count, true).common_end != MESH_NONE)
		return;
	for (size_t i = 0; i < count; i++)
		all[i].path->crosses_rails = true;
}

/* Where no crossing works they are taken as one, and a port may have been tried by no other. */
static void observe_crossing(struct analysis *analysis, struct mesh_path *path, bool any_works)
{
	const struct mesh *mesh = analysis->mesh;
	struct observation observation = { .path = path, .partner_works = true };

	if (any_works)
		observation.candidate =
			pair_number(rail_at(mesh, path, MESH_FROM), rail_at(mesh, path, MESH_TO),
				    mesh->rails.count);
	for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++)
		observation.partner_works &=
			mesh_working(any_works ? &mesh_end_of(mesh, path, side)->counts
					       : &mesh_host_of(mesh, path, side)->counts) > 0;
	analysis_observe(analysis, observation);
}

static void add_fault_of_crossings(struct analysis *analysis, const struct observation *all,
				   size_t count)
{
	analysis_add_fault(analysis, FAULT_CROSS_RAIL, MESH_NONE, all, count);
}

void blame_crossings(struct analysis *analysis)
{
	struct mesh *mesh = analysis->mesh;
	bool any_works = false;

	ARRAY_FOR_EACH(path, mesh->paths)
		any_works |= !path->failed && crosses(mesh, path);
	ARRAY_FOR_EACH(path, mesh->paths)
		if (analysis->open.count && !path->explained && crosses(mesh, path))
			observe_crossing(analysis, path, any_works);
	analysis_evaluate(analysis, check_crossing);
	ARRAY_FOR_EACH(path, analysis->open)
		if ((*path)->crosses_rails)
			analysis_observe(analysis, (struct observation){ .path = *path });
	analysis_evaluate(analysis, add_fault_of_crossings);
	mesh_count(mesh);
}

/* If all its paths have one host in common, that host's port is enough to explain them. */
static void check_rail(struct analysis *analysis, const struct observation *all, size_t count)
{
	if (observations_spread(analysis->mesh, all, count, false).common_host == MESH_NONE)
		analysis_add_fault(analysis, FAULT_RAIL_FAILS, all->candidate, all, count);
}

void blame_rails(struct analysis *analysis)
{
	struct mesh *mesh = analysis->mesh;
	bool *works = calloc(mesh->rails.count + 1, sizeof(*works));

	mesh->failed |= !works;
	if (!works)
		return;
	ARRAY_FOR_EACH(end, mesh->ends)
		if (end->rail != MESH_NONE)
			works[end->rail] |= mesh_working(&end->counts) > 0;
	ARRAY_FOR_EACH(path, analysis->open) {
		const size_t from = rail_at(mesh, *path, MESH_FROM);
		const size_t to = rail_at(mesh, *path, MESH_TO);

		if (from == MESH_NONE || mesh->failures == mesh->paths.count)
			continue;
		if (!works[from])
			analysis_observe(analysis, (struct observation){ from, .path = *path });
		if (to != MESH_NONE && to != from && !works[to])
			analysis_observe(analysis, (struct observation){ to, .path = *path });
	}
	analysis_evaluate(analysis, check_rail);
	free(works);
}

static size_t *group_of(struct mesh *mesh, size_t member, bool hosts)
{
	return hosts ? &mesh->hosts.items[member].group : &mesh->ends.items[member].group;
}

static size_t member_at(const struct mesh *mesh, const struct mesh_path *path, enum mesh_side side,
			bool hosts)
{
	return hosts ? mesh_end_of(mesh, path, side)->host : path->ends[side];
}

static size_t group_at(struct mesh *mesh, const struct mesh_path *path, enum mesh_side side,
		       bool hosts)
{
	return *group_of(mesh, member_at(mesh, path, side, hosts), hosts);
}

static void form_groups(struct mesh *mesh, bool hosts)
{
	const size_t count = hosts ? mesh->hosts.count : mesh->ends.count;
	size_t *joined = sets_new(count);

	mesh->failed |= !joined;
	if (!joined)
		return;
	ARRAY_FOR_EACH(path, mesh->paths)
		if (!path->failed && (hosts || !crosses(mesh, path)))
			sets_join(joined, member_at(mesh, path, MESH_FROM, hosts),
				  member_at(mesh, path, MESH_TO, hosts));
	for (size_t i = 0; i < count; i++)
		*group_of(mesh, i, hosts) = sets_find(joined, i);
	free(joined);
}

static void check_split(struct analysis *analysis, const struct observation *all, size_t count)
{
	const struct spread spread = observations_spread(analysis->mesh, all, count, true);

	if (spread.host_pairs >= SYSTEMATIC && spread.common_host == MESH_NONE)
		analysis_add_fault(analysis,
				   all->candidate == MESH_NONE ? FAULT_HOSTS_SPLIT
							       : FAULT_RAIL_SPLIT,
				   all->candidate, all, count);
}

static void blame_split(struct analysis *analysis, bool hosts)
{
	struct mesh *mesh = analysis->mesh;

	if (!analysis->open.count)
		return;
	form_groups(mesh, hosts);
	ARRAY_FOR_EACH(path, analysis->open) {
		const size_t rail = rail_at(mesh, *path, MESH_FROM);
		struct observation observation = { hosts ? MESH_NONE : rail, .path = *path,
						   .partner_works = true };

		if (!hosts && (rail == MESH_NONE || crosses(mesh, *path)))
			continue;
		for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++)
			observation.partner_works &=
				mesh_working(hosts ? &mesh_host_of(mesh, *path, side)->counts
						   : &mesh_end_of(mesh, *path, side)->counts) > 0;
		if (observation.partner_works && group_at(mesh, *path, MESH_FROM, hosts) !=
							 group_at(mesh, *path, MESH_TO, hosts))
			analysis_observe(analysis, observation);
	}
	analysis_evaluate(analysis, check_split);
}

void blame_splits(struct analysis *analysis)
{
	blame_split(analysis, true);
	blame_split(analysis, false);
}
