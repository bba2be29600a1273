/* SPDX-License-Identifier: BSD-2-Clause */
/* From a resolved mesh to findings. */
#ifndef CTL_COMMANDS_COMPARE_BLAME_DIAGNOSE_H
#define CTL_COMMANDS_COMPARE_BLAME_DIAGNOSE_H

#include "ctl/commands/compare/mesh/mesh.h"

/* Every failing path is part of a finding. The findings point into the mesh. */
void mesh_diagnose(struct mesh *mesh, struct findings *findings);

#endif
