/* SPDX-License-Identifier: BSD-2-Clause */
/* What the results do not show, or cannot be trusted to. */
#ifndef CTL_COMMANDS_COMPARE_BLAME_GAPS_H
#define CTL_COMMANDS_COMPARE_BLAME_GAPS_H

#include "ctl/commands/compare/mesh/mesh.h"

void mesh_report_gaps(const struct mesh *mesh, struct findings *findings);

#endif
