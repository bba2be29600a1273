/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/blame/chance.h"

/* How many candidates may be expected to be blamed wrongly. */
#define TOLERATED 0.1

static void count_path(struct mesh_loss *loss, const struct mesh_path *path)
{
	loss->paths++;
	loss->failed += path->failed;
}

void chance_measure(struct mesh *mesh)
{
	ARRAY_FOR_EACH(path, mesh->paths) {
		const struct mesh_end *from = mesh_end_of(mesh, path, MESH_FROM);
		const struct mesh_end *to = mesh_end_of(mesh, path, MESH_TO);

		if (path->crosses_rails || !from->counts.working[MESH_FROM] ||
		    !to->counts.working[MESH_TO])
			continue;
		count_path(&mesh->loss, path);
		if (to->rail != MESH_NONE)
			count_path(&mesh->rails.items[to->rail].loss, path);
	}
}

double chance_of_failure(const struct mesh *mesh, size_t rail)
{
	const struct mesh_loss *loss =
		rail == MESH_NONE ? &mesh->loss : &mesh->rails.items[rail].loss;

	return loss->paths ? (double)loss->failed / (double)loss->paths : 0;
}

bool chance_explains(const struct mesh *mesh, size_t rail, size_t paths, size_t candidates)
{
	const double each = chance_of_failure(mesh, rail);
	double expected = (double)candidates;

	while (paths-- && expected > TOLERATED)
		expected *= each;
	return expected > TOLERATED;
}
