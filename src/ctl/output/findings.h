/* SPDX-License-Identifier: BSD-2-Clause */
/* Findings as text or JSON, and the option that leaves some out. */
#ifndef CTL_OUTPUT_FINDINGS_H
#define CTL_OUTPUT_FINDINGS_H

#include "ctl/common/command.h"
#include "diag/finding.h"
#include "util/json_writer.h"

#define FINDINGS_IGNORE_OPTION                                                \
	{                                                                     \
		"--ignore", "ID[:SUBJECT],...", "leave out these findings", 0 \
	}

/* Takes --ignore and --strict, and returns an exit status. Finish or free @findings either way. */
int findings_start(struct findings *findings, const struct invocation *invocation,
		   const char *const *ids);

/* Errors come first in both. This writes the member "findings" of the object that is open. */
void findings_write_json(struct json_writer *json, const struct findings *findings);
void findings_write_notes_json(struct json_writer *json, const struct findings *findings);
/* Ends with a line that counts them; @scope continues it. */
void findings_write_text(struct buffer *out, const struct findings *findings, const char *scope);
/* The same with @none in place of "No findings". */
void findings_write_text_with(struct buffer *out, const struct findings *findings, const char *none,
			      const char *scope);

/* Prints @out, frees both, and returns the exit status. */
int findings_finish(struct findings *findings, struct buffer *out);

#endif
