/* SPDX-License-Identifier: BSD-2-Clause */
/* What doctor and compare report. */
#ifndef DIAG_FINDING_H
#define DIAG_FINDING_H

#include "util/array.h"
#include "util/buffer.h"

enum severity {
	SEVERITY_ERROR,	  /* something does not work now */
	SEVERITY_WARNING, /* something works badly, or only for some programs */
	SEVERITY_NOTE,	  /* it works, and this is worth knowing */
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
	ARRAY(struct buffer) others; /* more subjects, of which the same is true */
	struct buffer cause; /* if it is set: what it shares with those that are merged with it */
	struct buffer evidence;
	struct buffer fix;
	struct buffer commands;		    /* doctor: one a line */
	ARRAY(struct finding_group) groups; /* compare: at least one */
};

struct findings {
	const char *const *ids; /* all that there can be, up to a NULL */
	struct buffer ignored;	/* each an id or ID:SUBJECT, separated by commas */
	ARRAY(struct finding) list;
	struct finding spare; /* takes what is ignored, or finds no memory */
	bool strict;	      /* a note fails the command too */
	bool failed;
};

/* The format is that of the subject. The finding is valid until the next is added. */
struct finding *finding_add(struct findings *findings, const char *id, enum severity severity,
			    const char *format, ...) __attribute__((format(printf, 4, 5)));

/* One cause is one finding: joins those of one id that share their cause, or else their words. */
void findings_merge(struct findings *findings);

size_t findings_count(const struct findings *findings, enum severity severity);
bool findings_know(const struct findings *findings, const char *id);
/* Returns whether memory had run out. */
bool findings_free(struct findings *findings);

#endif
