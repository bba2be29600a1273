/* SPDX-License-Identifier: BSD-2-Clause */
/* Where paths fail here and there, some port of a large sample fails all of its few by chance. */
#ifndef CTL_COMMANDS_COMPARE_BLAME_CHANCE_H
#define CTL_COMMANDS_COMPARE_BLAME_CHANCE_H

#include "ctl/commands/compare/mesh/mesh.h"

/* Counts, for each rail and for all, the paths between ends that work with some partner. */
void chance_measure(struct mesh *mesh);
/* The share of those that fail on @rail, or on all for MESH_NONE. */
double chance_of_failure(const struct mesh *mesh, size_t rail);
/* Whether it may well happen to one of @candidates that so many paths all fail. */
bool chance_explains(const struct mesh *mesh, size_t rail, size_t paths, size_t candidates);

#endif
