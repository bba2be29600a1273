/* SPDX-License-Identifier: BSD-2-Clause */
/* The daemon's own directory inside the runtime directory, with its lock and its socket. */
#ifndef LISTEND_ENTRANCE_H
#define LISTEND_ENTRANCE_H

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "util/error.h"

/* Start with the lock -1. */
struct entrance {
	struct sockaddr_un address;
	struct stat made; /* of the socket's file */
	int lock;
};

/*
 * Makes what is missing, and returns a listening socket. Fails with -EBUSY if another daemon is
 * there. Call it again if the socket's file has been deleted.
 */
int entrance_open(struct entrance *entrance, const char *runtime_dir, struct error *error);
bool entrance_is_intact(const struct entrance *entrance);
void entrance_close(struct entrance *entrance);

#endif
