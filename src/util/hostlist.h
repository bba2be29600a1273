/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads lists of host names: Slurm's ranges, such as node[01-16,20], and MPI's host files. */
#ifndef UTIL_HOSTLIST_H
#define UTIL_HOSTLIST_H

#include <stdbool.h>

#include "util/array.h"
#include "util/error.h"

#define HOSTLIST_MOST_NAMES 65536

typedef ARRAY(char *) hostlist;

/* True if @text has a range. The brackets of an IPv6 address are not a range. */
bool hostlist_has_range(const char *text);

/* These two append to @names. They return 0, -ENOMEM, or -EINVAL with a message in @error. */

/* Expands names that are separated by commas or white space. Each may have several ranges. */
int hostlist_expand(hostlist *names, const char *text, struct error *error);
/*
 * Takes the hosts from lines such as "node1 slots=8", "node1:8", "user@node1" or "node1 node2". A
 * "#" starts a comment. The path "-" is standard input.
 */
int hostlist_read_file(hostlist *names, const char *path, struct error *error);

/* Sorts the names with their numbers in order, and removes repetitions. */
void hostlist_sort(hostlist *names);
/* True if the names are equal, or if one is the other without its domain. */
bool hostlist_same_host(const char *a, const char *b);
void hostlist_free(hostlist *names);

#endif
