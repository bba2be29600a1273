/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Configuration files, read with inih. Line endings, byte order marks, indentation, no-break
 * spaces, the case of sections and keys, and quotes around a whole value make no difference.
 */
#ifndef UTIL_INIFILE_H
#define UTIL_INIFILE_H

#include "util/buffer.h"
#include "util/error.h"

#define INIFILE_MAX_SIZE (1 << 20)

/*
 * Takes one setting. @section and @key are in lower case, and "_" in @key has become "-". To
 * refuse it, write the cause to @error and return a negative errno; the file and line are added.
 */
typedef int (*inifile_handler)(void *context, const char *section, const char *key,
			       const char *value, struct error *error);

/* Stops at the first fault. A file that does not exist gives -ENOENT. */
int inifile_read(const char *path, inifile_handler handler, void *context, struct error *error);

/* The same for @text, which it changes; @name stands in messages. */
int inifile_parse(const char *name, struct buffer *text, inifile_handler handler, void *context,
		  struct error *error);

/* Reads a configuration file of any syntax. Fails with -EFBIG beyond INIFILE_MAX_SIZE. */
int inifile_read_text(struct buffer *text, const char *path, struct error *error);

#endif
