/* SPDX-License-Identifier: BSD-2-Clause */
/* What one consumer will be told: the job's variables, and what it takes for such from elsewhere.
 */
#ifndef CONSUMER_ENVIRONMENT_H
#define CONSUMER_ENVIRONMENT_H

#include <stdbool.h>

#include "util/array.h"
#include "util/buffer.h"
#include "util/error.h"

struct variable {
	char *name;
	char *value;	  /* NULL if the consumer passes over the line */
	char *file;	  /* NULL for an option of the job's command */
	const char *flaw; /* why the consumer misreads its line, or NULL */
};

struct environment {
	char *const *inherited;	       /* NAME=value, up to a NULL */
	ARRAY(struct variable) others; /* those of files and options, which the first beat */
	const char *ignored;	       /* a name that counts as not set, or NULL */
	struct error *refusal;	       /* gets the message for a file that is too large */
	bool failed;		       /* memory ran out */
};

/* It copies the texts, but for the flaw. Of two values for one name, the first counts. */
void environment_add(struct environment *environment, const char *name, const char *value,
		     const char *file, const char *flaw);
/* Reads a consumer's own configuration file. Returns false if there is none to read. */
bool environment_read_file(const struct environment *environment, const char *path,
			   struct buffer *text);
void environment_free(struct environment *environment);

/* These take NULL for a @name that a consumer does not have. */

/* NULL if it is not set. */
const char *environment_get(const struct environment *environment, const char *name);
/* NULL if it is empty too. */
const char *environment_text(const struct environment *environment, const char *name);
/* -1 for those cases, for "auto", and for anything else that is no number. */
int32_t environment_number(const struct environment *environment, const char *name);
/* NULL unless its value comes from a file or an option. */
const struct variable *environment_other(const struct environment *environment, const char *name);
/* "the environment", "the command" or the name of a file. */
const char *environment_origin(const struct environment *environment, const char *name);

#endif
