/* SPDX-License-Identifier: BSD-2-Clause */
/* Files that each hold recordings or results of ping, one after another. */
#ifndef CTL_COMMANDS_COMPARE_LOAD_H
#define CTL_COMMANDS_COMPARE_LOAD_H

#include "ctl/commands/compare/cluster.h"
#include "ctl/commands/compare/mesh/mesh.h"

/* Names every file that is bad, and returns an exit status. A file named twice is read once. */
int load_files(struct cluster *cluster, struct mesh *mesh, const char *const *paths, size_t count);

#endif
