/* SPDX-License-Identifier: BSD-2-Clause */
/* What doctor and compare report, and how. */
#ifndef CTL_DOCTOR_FINDING_H
#define CTL_DOCTOR_FINDING_H

#include "ctl/command.h"
#include "util/json_writer.h"

enum severity {
	SEVERITY_ERROR,	  /* something does not work now */
	SEVERITY_WARNING, /* something works badly, or only for some programs */
};

/* The hosts that have one value in common. */
struct finding_group {
	struct buffer value;
	ARRAY(const char *) hosts;
};

struct finding {
	const char *id;
	enum severity severity;
	struct buffer subject;
	struct buffer evidence;
	struct buffer fix;
	struct buffer commands;		    /* doctor: one a line */
	ARRAY(struct finding_group) groups; /* compare: at least one */
};

struct findings {
	const struct invocation *invocation;
	const char *const *ids;
	ARRAY(struct finding) list;
	struct finding spare; /* takes what is ignored, or finds no memory */
	bool failed;
};

#define FINDINGS_IGNORE_OPTION                                      \
	{                                                           \
		"--ignore", "ID,...", "leave out these findings", 0 \
	}

/* @ids are all that there can be, up to a NULL. Checks --ignore, and returns an exit status. */
int findings_start(struct findings *findings, const struct invocation *invocation,
		   const char *const *ids);

/* The format is that of the subject. The finding is valid until the next is added. */
struct finding *finding_add(struct findings *findings, const char *id, enum severity severity,
			    const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Errors come first in both. This writes the member "findings" of the object that is open. */
void findings_write_json(struct json_writer *json, const struct findings *findings);
/* Ends with a line that counts them; @scope continues it. */
void findings_write_text(struct buffer *out, const struct findings *findings, const char *scope);

/* Prints @out, frees both, and returns the exit status. */
int findings_finish(struct findings *findings, struct buffer *out);

#endif
