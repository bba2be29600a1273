/* SPDX-License-Identifier: BSD-2-Clause */
/* Prints findings as text or JSON, and reads the options --ignore and --strict. */
#ifndef CTL_OUTPUT_FINDINGS_H
#define CTL_OUTPUT_FINDINGS_H

#include "ctl/common/command.h"
#include "doctor/doctor.h"
#include "util/json_writer.h"

/* @list_ids appends each id after a space. */
#define FINDINGS_IGNORE_OPTION(list_ids)                                   \
	OPTION("--ignore", "ID[:SUBJECT],...", "leave out these findings", \
	       .offer.list = (list_ids), .repeats = true)

/* Appends each of @ids, up to a NULL, after a space. It leaves out repetitions. */
void findings_list_ids(struct buffer *words, const char *const *ids);

/* Reads --ignore and --strict, and returns an exit status. Free @findings even if it fails. */
int findings_start(struct findings *findings, const struct invocation *invocation,
		   const char *const *ids);

/* Writes the member "findings" of the open object, with the errors before the warnings. */
void findings_write_json(struct json_writer *json, const struct findings *findings);
/* Writes the member "notes". */
void findings_write_notes_json(struct json_writer *json, const struct findings *findings);
/*
 * Writes the findings, and then a line that counts them, or says @none if there are only notes.
 * @scope continues that line, as in " on the recorded host".
 */
void findings_write_text(struct buffer *out, const struct findings *findings, const char *none,
			 const char *scope);

/* Writes the member "skipped", with the ids of the checks that lacked data. */
void findings_write_skipped_json(struct json_writer *json, const finding_id_list *skipped);
/* Appends the document of doctor --json. */
void findings_write_doctor_json(struct buffer *out, const struct doctor_result *result);
/* Names those ids on standard error, between @before and @after, if there are any. */
void findings_complain_of_skipped(const char *before, const finding_id_list *skipped,
				  const char *after);

/* Returns the exit status that the findings call for. */
int findings_status(const struct findings *findings);

#endif
