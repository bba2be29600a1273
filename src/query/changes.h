/* SPDX-License-Identifier: BSD-2-Clause */
/* The differences between two maps, for watchers and for the daemon's log. */
#ifndef QUERY_CHANGES_H
#define QUERY_CHANGES_H

#include "query/fields.h"
#include "query/run.h"

/* One changed answer. The rows point into the two snapshots. */
struct change {
	const struct snapshot_row *old; /* NULL if it was added */
	const struct snapshot_row *new; /* NULL if it was removed */
};

typedef ARRAY(struct change) change_list;

/* Fills an empty @changes. Returns 0 or -ENOMEM. */
int changes_find(const struct snapshot *old, const struct snapshot *new, change_list *changes);

/*
 * Fills an empty @seen with @changes as a watcher of @selector sees them. An answer that starts to
 * match counts as added, and one that stops matching as removed. Returns 0, -EINVAL with @why set,
 * or -ENOMEM.
 */
int changes_select(const change_list *changes, const struct selector *selector,
		   const struct snapshot *old, const struct snapshot *new, change_list *seen,
		   struct rdmamap_why *why);

/* Returns "added", "removed" or "changed". */
const char *change_name(const struct change *change);
/* Returns the new answer, or the old one if it was removed. */
const struct rdmamap_answer *change_answer(const struct change *change);
/* True if the change has an old and a new answer, and they differ in @field. */
bool change_affects(const struct change *change, const struct field *field);

/* Writes the change as members of the object that is open. */
void change_write_json(struct json_writer *json, const struct change *change);
/* Appends a description to a line that begins with change_name(). Names in it are not escaped. */
void change_describe(struct buffer *line, const struct change *change);

#endif
