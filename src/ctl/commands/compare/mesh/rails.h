/* SPDX-License-Identifier: BSD-2-Clause */
/* Which ends are on one rail. */
#ifndef CTL_COMMANDS_COMPARE_MESH_RAILS_H
#define CTL_COMMANDS_COMPARE_MESH_RAILS_H

#include "ctl/commands/compare/mesh/mesh.h"

/*
 * A rail is what has one name on each host, be that the netdev's or the device's. A subnet with
 * one port of each host overrules the names, and an end that no name places goes by its paths.
 */
void mesh_find_rails(struct mesh *mesh);

#endif
