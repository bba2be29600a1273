/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/blame/diagnose.h"

#include "ctl/commands/compare/blame/chance.h"
#include "ctl/commands/compare/blame/gaps.h"
#include "ctl/commands/compare/blame/report.h"
#include "ctl/commands/compare/blame/stages.h"
#include "ctl/commands/compare/mesh/rails.h"

static void measure_chance(struct analysis *analysis)
{
	chance_measure(analysis->mesh);
}

/* What is known goes before what is inferred, and a wide cause before the many that it mimics. */
static void (*const stages[])(struct analysis *analysis) = {
	blame_addresses, blame_servers,		 blame_down,  blame_crossings, blame_rails,
	blame_splits,	 measure_chance,	 blame_hosts, blame_ports,     blame_routes,
	blame_hubs,	 blame_unreliable_ports, blame_rest,
};

void mesh_diagnose(struct mesh *mesh, struct findings *findings)
{
	struct analysis analysis = { .mesh = mesh };

	if (!mesh->failed)
		mesh_find_rails(mesh);
	ARRAY_FOR_EACH(path, mesh->paths)
		if (path->failed)
			mesh->failed |= ARRAY_APPEND(analysis.open, path) != 0;
	for (size_t i = 0; !mesh->failed && i < ARRAY_SIZE(stages); i++)
		stages[i](&analysis);
	if (!mesh->failed) {
		mesh_report_gaps(mesh, findings);
		analysis_report(&analysis, findings);
	}
	findings->failed |= mesh->failed;
	analysis_free(&analysis);
}
