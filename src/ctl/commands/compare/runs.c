/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/runs.h"

size_t run_end(const void *items, size_t count, size_t item_size, size_t start,
	       int (*compare)(const void *, const void *))
{
	const char *base = items;
	size_t end = start + 1;

	while (end < count && compare(base + start * item_size, base + end * item_size) == 0)
		end++;
	return end;
}
