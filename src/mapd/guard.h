/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the large files of the map from being changed, so that readers can safely map them. */
#ifndef MAPD_GUARD_H
#define MAPD_GUARD_H

#include <stddef.h>

#include "snapshot/format.h"

struct guarded_file {
	int fd;
	size_t size;
};

struct guard {
	struct status_page *page;
	/* A file is open while its entry in page->guarded is not 0. */
	struct guarded_file files[STATUS_GUARDED_FILES];
};

/*
 * Guards the file @name in @directory, which has @size bytes and must not be open. If that is not
 * worthwhile or not possible, readers copy the file.
 */
void guard_add(struct guard *guard, int directory, const char *name, size_t size);
/* Lets go of the files that have been replaced, and that no reader maps any longer. */
void guard_collect(struct guard *guard);
/* Stops listing the files that someone wants to write to. Publish new files afterwards. */
void guard_disown_contested(struct guard *guard);

#endif
