/* SPDX-License-Identifier: BSD-2-Clause */
/* Disjoint sets of numbers: union-find. */
#ifndef CTL_COMMANDS_COMPARE_MESH_SETS_H
#define CTL_COMMANDS_COMPARE_MESH_SETS_H

#include <stddef.h>

/* A set for each number below @count, from malloc(). NULL if memory ran out. */
size_t *sets_new(size_t count);
/* The least number in the set of @member. */
size_t sets_find(size_t *parents, size_t member);
void sets_join(size_t *parents, size_t one, size_t other);

#endif
