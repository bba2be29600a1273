/* SPDX-License-Identifier: BSD-2-Clause */
/* Faults between the hosts: of rails, of the ways between rails, and between groups. */
#include "ctl/commands/compare/blame/stages.h"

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

static void judge_crossing(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	size_t firm = 0;

	for (size_t i = 0; i < count; i++) {
		if (!all[i].path->failed)
			return;
		firm += all[i].is_firm;
	}
	if (firm < SYSTEMATIC ||
	    charges_spread(inquiry->mesh, all, count, true).common_end != MESH_NONE)
		return;
	for (size_t i = 0; i < count; i++)
		all[i].path->crosses_rails = true;
}

/* Where no crossing works they are judged as one, and a port may have been tried by no other. */
static void charge_crossing(struct inquiry *inquiry, struct mesh_path *path, bool any_works)
{
	const struct mesh *mesh = inquiry->mesh;
	struct charge charge = { .path = path, .is_firm = true };

	if (any_works)
		charge.suspect = pair_number(rail_at(mesh, path, MESH_FROM),
					     rail_at(mesh, path, MESH_TO), mesh->rails.count);
	for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++)
		charge.is_firm &=
			mesh_working(any_works ? &mesh_end_of(mesh, path, side)->tally
					       : &mesh_host_of(mesh, path, side)->tally) > 0;
	inquiry_charge(inquiry, charge);
}

static void convict_crossings(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	inquiry_convict(inquiry, VERDICT_CROSS_RAIL, MESH_NONE, all, count);
}

void blame_crossings(struct inquiry *inquiry)
{
	struct mesh *mesh = inquiry->mesh;
	bool any_works = false;

	ARRAY_FOR_EACH(path, mesh->paths)
		any_works |= !path->failed && crosses(mesh, path);
	ARRAY_FOR_EACH(path, mesh->paths)
		if (inquiry->open.count && !path->explained && crosses(mesh, path))
			charge_crossing(inquiry, path, any_works);
	inquiry_judge(inquiry, judge_crossing);
	ARRAY_FOR_EACH(path, inquiry->open)
		if ((*path)->crosses_rails)
			inquiry_charge(inquiry, (struct charge){ .path = *path });
	inquiry_judge(inquiry, convict_crossings);
	mesh_count(mesh);
}

/* If all its paths have one host in common, that host's port is enough to explain them. */
static void judge_rail(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	if (charges_spread(inquiry->mesh, all, count, false).common_host == MESH_NONE)
		inquiry_convict(inquiry, VERDICT_RAIL_FAILS, all->suspect, all, count);
}

void blame_rails(struct inquiry *inquiry)
{
	struct mesh *mesh = inquiry->mesh;
	bool *works = calloc(mesh->rails.count + 1, sizeof(*works));

	mesh->failed |= !works;
	if (!works)
		return;
	ARRAY_FOR_EACH(end, mesh->ends)
		if (end->rail != MESH_NONE)
			works[end->rail] |= mesh_working(&end->tally) > 0;
	ARRAY_FOR_EACH(path, inquiry->open) {
		const size_t from = rail_at(mesh, *path, MESH_FROM);
		const size_t to = rail_at(mesh, *path, MESH_TO);

		if (from == MESH_NONE || mesh->failures == mesh->paths.count)
			continue;
		if (!works[from])
			inquiry_charge(inquiry, (struct charge){ from, .path = *path });
		if (to != MESH_NONE && to != from && !works[to])
			inquiry_charge(inquiry, (struct charge){ to, .path = *path });
	}
	inquiry_judge(inquiry, judge_rail);
	free(works);
}

static size_t *group_of(struct mesh *mesh, size_t member, bool hosts)
{
	return hosts ? &mesh->hosts.items[member].group : &mesh->ends.items[member].group;
}

static size_t find_group(struct mesh *mesh, size_t member, bool hosts)
{
	for (size_t *group; *(group = group_of(mesh, member, hosts)) != member; member = *group)
		*group = *group_of(mesh, *group, hosts);
	return member;
}

static size_t group_at(struct mesh *mesh, const struct mesh_path *path, enum mesh_side side,
		       bool hosts)
{
	return find_group(mesh, hosts ? mesh_end_of(mesh, path, side)->host : path->ends[side],
			  hosts);
}

/* Afterwards each member's group is the one that stands for it. */
static void form_groups(struct mesh *mesh, bool hosts)
{
	const size_t count = hosts ? mesh->hosts.count : mesh->ends.count;

	for (size_t i = 0; i < count; i++)
		*group_of(mesh, i, hosts) = i;
	ARRAY_FOR_EACH(path, mesh->paths) {
		if (path->failed || (!hosts && crosses(mesh, path)))
			continue;

		const size_t from = group_at(mesh, path, MESH_FROM, hosts);
		const size_t to = group_at(mesh, path, MESH_TO, hosts);

		*group_of(mesh, to, hosts) = from;
	}
	for (size_t i = 0; i < count; i++) {
		const size_t group = find_group(mesh, i, hosts);

		*group_of(mesh, i, hosts) = group;
	}
}

static void judge_split(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	const struct spread spread = charges_spread(inquiry->mesh, all, count, true);

	if (spread.host_pairs >= SYSTEMATIC && spread.common_host == MESH_NONE)
		inquiry_convict(inquiry,
				all->suspect == MESH_NONE ? VERDICT_HOSTS_SPLIT
							  : VERDICT_RAIL_SPLIT,
				all->suspect, all, count);
}

static void blame_split(struct inquiry *inquiry, bool hosts)
{
	struct mesh *mesh = inquiry->mesh;

	if (!inquiry->open.count)
		return;
	form_groups(mesh, hosts);
	ARRAY_FOR_EACH(path, inquiry->open) {
		const size_t rail = rail_at(mesh, *path, MESH_FROM);
		struct charge charge = { hosts ? MESH_NONE : rail, .path = *path, .is_firm = true };

		if (!hosts && (rail == MESH_NONE || crosses(mesh, *path)))
			continue;
		for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++)
			charge.is_firm &=
				mesh_working(hosts ? &mesh_host_of(mesh, *path, side)->tally
						   : &mesh_end_of(mesh, *path, side)->tally) > 0;
		if (charge.is_firm && group_at(mesh, *path, MESH_FROM, hosts) !=
					      group_at(mesh, *path, MESH_TO, hosts))
			inquiry_charge(inquiry, charge);
	}
	inquiry_judge(inquiry, judge_split);
}

void blame_splits(struct inquiry *inquiry)
{
	blame_split(inquiry, true);
	blame_split(inquiry, false);
}
