/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Predicts what the dynamic loader will do for a program that this process starts: whether it
 * preloads a library, and where it finds one. It only reads files, and runs nothing.
 */
#ifndef UTIL_LOADER_H
#define UTIL_LOADER_H

#include <limits.h>

#include "util/buffer.h"
#include "util/error.h"

/* Finds the file @name as a shell finds a script: in the current directory, and then in PATH. */
bool loader_find_file(char path[PATH_MAX], const char *name);
/* Finds the file that execvp() runs for @name. For a script, that is its interpreter. */
bool loader_find_program(char path[PATH_MAX], const char *name);

/*
 * Writes the value of LD_PRELOAD that adds @library, which is one of ours, to @list. Returns a
 * negative errno with a message if the library is missing, or if @program would not load it.
 * @program is from loader_find_program(), or NULL. One that cannot be read is assumed to be fine.
 */
int loader_preload(struct buffer *list, const char *library, const char *program,
		   struct error *error);

/*
 * Finds the library @name for the program or library at @user, which may be NULL. It looks in the
 * run path of @user, LD_LIBRARY_PATH, the loader's cache and the system's directories. A @name with
 * a slash is a path, and is only checked.
 */
bool loader_find_library(char path[PATH_MAX], const char *name, const char *user);
/*
 * Finds @name for one of the libraries that @program needs, which may have run paths of their own.
 */
bool loader_find_indirectly(char path[PATH_MAX], const char *name, const char *program);
/* Appends the libraries that @library needs and @program would not find, separated by commas. */
void loader_list_missing(struct buffer *names, const char *library, const char *program);

/* Finds the first C string in the file @path that contains @part. */
bool loader_find_text(char text[PATH_MAX], const char *path, const char *part);

#endif
