/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/origin.h"

#include "ctl/commands/compare/runs.h"
#include "util/text.h"

struct origin origin_take(struct origin *origin, const char *hostname)
{
	struct origin taken = *origin;

	origin->place = NULL;
	TEXT_COPY(taken.hostname, hostname);
	return taken;
}

static int compare_hostnames(const void *left, const void *right)
{
	const struct origin *const *a = left;
	const struct origin *const *b = right;

	return strcmp((*a)->hostname, (*b)->hostname);
}

void origins_find_namesakes(origin_list *origins)
{
	SORT(*origins, compare_hostnames);
	for (size_t i = 1; i < origins->count; i++)
		if (compare_hostnames(&origins->items[i - 1], &origins->items[i]) == 0)
			origins->items[i - 1]->has_namesake = origins->items[i]->has_namesake =
				true;
}

const char *origin_name(const struct origin *origin)
{
	if (origin->hostname[0] && !origin->has_namesake)
		return origin->hostname;
	return origin->place ? origin->place : origin->path;
}

void origin_free(struct origin *origin)
{
	free(origin->place);
	origin->place = NULL;
}
