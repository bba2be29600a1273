/* SPDX-License-Identifier: BSD-2-Clause */
/* The failures that have no culprit. */
#include "ctl/commands/compare/blame/stages.h"

#define MAX_PAIRS_NAMED 5

static void convict_routes(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	inquiry_convict(inquiry, VERDICT_NO_ROUTE, MESH_NONE, all, count);
}

void blame_routes(struct inquiry *inquiry)
{
	ARRAY_FOR_EACH(path, inquiry->open)
		if ((*path)->lacks_route)
			inquiry_charge(inquiry, (struct charge){ .path = *path });
	inquiry_judge(inquiry, convict_routes);
}

static void convict_pair(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	inquiry_convict(inquiry, VERDICT_PAIR, all->suspect, all, count);
}

static void convict_rest(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	const bool none_works = inquiry->mesh->failures == inquiry->mesh->paths.count;

	inquiry_convict(inquiry, none_works ? VERDICT_ALL_FAIL : VERDICT_REST, MESH_NONE, all,
			count);
}

void blame_rest(struct inquiry *inquiry)
{
	struct mesh *mesh = inquiry->mesh;
	const size_t pairs = paths_spread(mesh, &inquiry->open).host_pairs;
	const bool named = pairs <= (mesh->failures == mesh->paths.count ? 1 : MAX_PAIRS_NAMED);

	ARRAY_FOR_EACH(path, inquiry->open) {
		const size_t pair =
			pair_number(mesh_end_of(mesh, *path, MESH_FROM)->host,
				    mesh_end_of(mesh, *path, MESH_TO)->host, mesh->hosts.count);

		inquiry_charge(inquiry, (struct charge){ named ? pair : 0, .path = *path });
	}
	inquiry_judge(inquiry, named ? convict_pair : convict_rest);
}
