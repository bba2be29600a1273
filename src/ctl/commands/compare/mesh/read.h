/* SPDX-License-Identifier: BSD-2-Clause */
/* From what rdma-mapctl ping --json wrote to a mesh. */
#ifndef CTL_COMMANDS_COMPARE_MESH_READ_H
#define CTL_COMMANDS_COMPARE_MESH_READ_H

#include "ctl/commands/compare/mesh/mesh.h"
#include "util/json_reader.h"

bool mesh_is_result(struct json_object *root);
/* Takes over @origin. After a failure, the mesh is good only for more reading and to be freed. */
int mesh_read(struct mesh *mesh, struct origin *origin, struct json_object *root,
	      struct error *error);

#endif
