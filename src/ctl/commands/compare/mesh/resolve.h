/* SPDX-License-Identifier: BSD-2-Clause */
/* Which documents are of one host, and whose address each peer is. */
#ifndef CTL_COMMANDS_COMPARE_MESH_RESOLVE_H
#define CTL_COMMANDS_COMPARE_MESH_RESOLVE_H

#include "ctl/commands/compare/cluster.h"
#include "ctl/commands/compare/mesh/mesh.h"

/*
 * Call it once, when all results are read. The recordings of @cluster, with their attachments
 * still node by node, name more addresses. Ends that a document names come first, by address.
 */
void mesh_resolve(struct mesh *mesh, const struct cluster *cluster);

#endif
