/* SPDX-License-Identifier: BSD-2-Clause */
/* The far end of each path. */
#ifndef CTL_COMMANDS_COMPARE_MESH_PEERS_H
#define CTL_COMMANDS_COMPARE_MESH_PEERS_H

#include "ctl/commands/compare/mesh/mesh.h"

/* The ends must be in the order of their addresses. Adds ends and hosts that no document has. */
void mesh_find_peers(struct mesh *mesh);

#endif
