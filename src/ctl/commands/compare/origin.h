/* SPDX-License-Identifier: BSD-2-Clause */
/* Where a host's document came from, and what the host is called. */
#ifndef CTL_COMMANDS_COMPARE_ORIGIN_H
#define CTL_COMMANDS_COMPARE_ORIGIN_H

#include "host/host.h"

struct origin {
	const char *path;
	char *place; /* "PATH:LINE" if the file has several documents, from malloc() */
	char hostname[sizeof(((struct host *)0)->hostname)];
	bool has_namesake;
};

typedef ARRAY(struct origin *) origin_list;

/* Moves what @origin owns into the result. */
struct origin origin_take(struct origin *origin, const char *hostname);
/* Marks those that share their hostname. It reorders the list. */
void origins_find_namesakes(origin_list *origins);
/* The hostname, or the file if that does not tell it from the others. */
const char *origin_name(const struct origin *origin);
void origin_free(struct origin *origin);

#endif
