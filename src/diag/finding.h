/* SPDX-License-Identifier: BSD-2-Clause */
/* A finding is one fault that doctor or compare reports. This collects, ignores and merges them. */
#ifndef DIAG_FINDING_H
#define DIAG_FINDING_H

#include "util/array.h"
#include "util/buffer.h"

#define FINDING_SUBJECT_SIZE 256

enum severity {
	SEVERITY_ERROR,	  /* something does not work now */
	SEVERITY_WARNING, /* something works badly, or only for some programs */
	SEVERITY_NOTE,	  /* it works, and this is worth knowing */
};

extern const char *const severity_names[];

/* The hosts that have one value in common. */
struct finding_group {
	struct buffer value;
	ARRAY(const char *) hosts;
};

struct finding {
	const char *id;
	enum severity severity;
	struct buffer subject;
	ARRAY(struct buffer) others; /* the subjects of the findings that were merged into it */
	struct buffer cause;	     /* a key for findings_merge(); it is never shown */
	struct buffer evidence;
	struct buffer fix;
	struct buffer commands;		    /* only for doctor's rules: one on each line */
	ARRAY(struct finding_group) groups; /* only for compare: at least one */
};

typedef ARRAY(const char *) finding_id_list;

struct findings {
	const char *const *ids; /* every valid id, up to a NULL */
	struct buffer ignored;	/* a list of ID or ID:SUBJECT, separated by commas */
	ARRAY(struct finding) list;
	struct finding spare; /* stands in for a finding that is ignored or has no memory */
	bool strict;	      /* a note fails the command too */
	bool failed;	      /* memory ran out */
};

/*
 * Adds a finding whose subject is given by @format. The result is never NULL, and is valid until
 * the next call.
 */
struct finding *finding_add(struct findings *findings, const char *id, enum severity severity,
			    const char *format, ...) __attribute__((format(printf, 4, 5)));

/*
 * Merges the findings that have the same id, severity and cause. Findings without a cause are
 * merged if their evidence and fix are the same.
 */
void findings_merge(struct findings *findings);

size_t findings_count(const struct findings *findings, enum severity severity);
/* Returns the lasting copy of @id among the valid ids, or NULL. */
const char *findings_find_id(const struct findings *findings, const char *id);
/* Returns true if the user has asked to leave out the finding with this id and subject. */
bool findings_ignore(const struct findings *findings, const char *id, const char *subject);
bool findings_ran_out_of_memory(const struct findings *findings);
void findings_free(struct findings *findings);

#endif
