/* SPDX-License-Identifier: BSD-2-Clause */
/* Prints the paths that ping has probed. */
#ifndef CTL_OUTPUT_PATHS_H
#define CTL_OUTPUT_PATHS_H

#include "ctl/output/writer.h"
#include "probe/ping.h"

extern const struct description path_columns;

/* Writes a table, then each kind of failure once, then notes on what could not be judged. */
void paths_write_report(struct buffer *out, const struct ping_run *run);
/* Writes the fields in the list @names, or only the table if @names is NULL. */
void paths_write_rows(struct buffer *out, const struct ping_run *run, const char *names);
/* Writes the document that compare reads. @left_out holds the lines of the plan's left_out. */
void paths_write_json(struct buffer *out, const struct snapshot *map, const char *hostname,
		      const struct ping_run *run, const char *left_out);

#endif
