/* SPDX-License-Identifier: BSD-2-Clause */
/* What ping itself said of the paths of a finding. */
#ifndef CTL_COMMANDS_COMPARE_BLAME_CAUSES_H
#define CTL_COMMANDS_COMPARE_BLAME_CAUSES_H

#include "ctl/commands/compare/blame/analysis.h"

/*
 * Continues the evidence with the causes and a message of the commonest, and the fix with what that
 * path says to check: on @host alone, unless that is MESH_NONE.
 */
void causes_add(struct finding *finding, struct mesh *mesh, const mesh_path_list *paths,
		size_t host);

#endif
