/* SPDX-License-Identifier: BSD-2-Clause */
/* A target's best answer at one time, and a change of it as environment variables. */
#ifndef CTL_COMMANDS_WATCH_BEST_H
#define CTL_COMMANDS_WATCH_BEST_H

#include "query/changes.h"

struct best {
	struct snapshot_row row; /* only its answer is set */
	struct rdmamap_why why;	 /* unless that is active */
	bool exists;
};

/* As lookup finds it. Returns an exit status, and has complained unless that is 0. */
int best_find(struct best *best, const struct selector *selector, const struct snapshot *map);

/* In a field of the answer, or in whether there is one. */
bool best_differs(const struct best *a, const struct best *b);

/* In these two, @old is NULL at the start. */
struct change best_change(const struct best *old, const struct best *new);
/* Sets every variable, also an empty one, so that none is inherited. Returns 0 or -ENOMEM. */
int best_export(const char *target, const struct best *old, const struct best *new);

#endif
