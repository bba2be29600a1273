/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads configuration files in INI syntax. Line endings, byte order marks, indentation, no-break
 * spaces, the case of sections and keys, and quotes around a whole value make no difference.
 */
#ifndef UTIL_INIFILE_H
#define UTIL_INIFILE_H

#include "util/buffer.h"
#include "util/error.h"

#define INIFILE_MAX_SIZE (1 << 20)

/*
 * Handles one setting. @section and @key are in lower case, and each "_" in @key has become "-". To
 * refuse the setting, write the cause to @error and return a negative errno. The reader adds the
 * file name and the line number.
 */
typedef int (*inifile_handler)(void *context, const char *section, const char *key,
			       const char *value, struct error *error);

/* Calls @handler for each setting, and stops at the first error. A missing file gives -ENOENT. */
int inifile_read(const char *path, inifile_handler handler, void *context, struct error *error);

/* Works like inifile_read() on @text, which it modifies. Messages use @name as the file name. */
int inifile_parse(const char *name, struct buffer *text, inifile_handler handler, void *context,
		  struct error *error);

/* Reads the bytes of a configuration file in any syntax. Fails with -EFBIG if it is too large. */
int inifile_read_text(struct buffer *text, const char *path, struct error *error);

#endif
