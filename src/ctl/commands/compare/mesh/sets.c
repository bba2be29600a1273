/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/mesh/sets.h"

#include <stdlib.h>
#include <sys/param.h>

size_t *sets_new(size_t count)
{
	size_t *parents = calloc(count + 1, sizeof(*parents));

	for (size_t i = 0; parents && i < count; i++)
		parents[i] = i;
	return parents;
}

size_t sets_find(size_t *parents, size_t member)
{
	while (parents[member] != member) {
		parents[member] = parents[parents[member]];
		member = parents[member];
	}
	return member;
}

void sets_join(size_t *parents, size_t one, size_t other)
{
	const size_t a = sets_find(parents, one);
	const size_t b = sets_find(parents, other);

	parents[MAX(a, b)] = MIN(a, b);
}
