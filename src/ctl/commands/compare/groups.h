/* SPDX-License-Identifier: BSD-2-Clause */
/* A value for each of some hosts, to be told as groups of hosts that agree. */
#ifndef CTL_COMMANDS_COMPARE_GROUPS_H
#define CTL_COMMANDS_COMPARE_GROUPS_H

#include "diag/finding.h"

struct vote {
	const char *host;
	size_t position;
	struct buffer value;
};

/* All zeros is the empty tally. */
struct tally {
	ARRAY(struct vote) votes;
	struct buffer spare;
	bool failed;
};

/* Returns the host's empty value, which is valid until the next call. */
struct buffer *tally_add(struct tally *tally, const char *host);
bool tally_is_split(const struct tally *tally);
/* Gives @finding its groups, the largest first, unless it is NULL; and frees the tally. */
void tally_finish(struct tally *tally, struct findings *findings, struct finding *finding);

#endif
