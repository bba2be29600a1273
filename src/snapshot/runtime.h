/* SPDX-License-Identifier: BSD-2-Clause */
/* Which runtime directory is meant. @option is what the caller gave; NULL or empty for nothing. */
#ifndef SNAPSHOT_RUNTIME_H
#define SNAPSHOT_RUNTIME_H

#define RUNTIME_DIR_SIZE 2048

/* @option, else $RDMAMAP_RUNTIME_DIR, else NULL. */
const char *runtime_dir_named(const char *option);
/* The same, with the default in place of NULL. */
const char *runtime_dir_of(const char *option);

/* For a library, whose caller may chdir(): an absolute copy of @directory, from malloc().
 * It may be set after a failure too. */
int runtime_dir_pin(char **copy, const char *directory);

/* The path of a file in @directory, from malloc(); or NULL. A library's caller may have little
 * stack. */
char *runtime_file(const char *directory, const char *name);

#endif
