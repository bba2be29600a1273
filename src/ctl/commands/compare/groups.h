/* SPDX-License-Identifier: BSD-2-Clause */
/* A value for each of some hosts, to be told as groups of hosts that agree. */
#ifndef CTL_COMMANDS_COMPARE_GROUPS_H
#define CTL_COMMANDS_COMPARE_GROUPS_H

#include "diag/finding.h"

struct grouping_entry {
	const char *host;
	size_t position;
	struct buffer value;
};

/* All zeros is the empty grouping. */
struct grouping {
	ARRAY(struct grouping_entry) entries;
	struct buffer spare;
	bool failed;
};

/* Returns the host's empty value, which is valid until the next call. */
struct buffer *grouping_add(struct grouping *grouping, const char *host);
/* Two values, each a struct buffer, in the order of strverscmp(). */
int grouping_compare(const void *left, const void *right);
bool grouping_is_split(const struct grouping *grouping);
/* Gives @finding its groups, the largest first, unless it is NULL; and frees the grouping. */
void grouping_finish(struct grouping *grouping, struct findings *findings, struct finding *finding);

/* "s" unless @count is 1. */
const char *plural(size_t count);

#endif
