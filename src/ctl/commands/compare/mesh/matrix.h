/* SPDX-License-Identifier: BSD-2-Clause */
/* Which host reaches which, as a table. */
#ifndef CTL_COMMANDS_COMPARE_MESH_MATRIX_H
#define CTL_COMMANDS_COMPARE_MESH_MATRIX_H

#include "ctl/commands/compare/mesh/mesh.h"

/* Appends nothing for a cluster too large for a terminal. */
void mesh_write_matrix(struct buffer *out, const struct mesh *mesh);

#endif
