/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the large files of the map from being changed, so that readers can safely map them. */
#ifndef MAPD_GUARD_H
#define MAPD_GUARD_H

#include <stddef.h>

#include "snapshot/format.h"

struct guard {
	struct status_page *page;
	int files[STATUS_GUARDED_FILES]; /* each is open while its entry in page->guarded is not 0
					  */
};

/*
 * Guards the file @name in @directory, which has @size bytes and must not be open. If that is not
 * worthwhile or not possible, readers copy the file.
 */
void guard_add(struct guard *guard, int directory, const char *name, size_t size);
/* Lets go of the files that have been replaced, and that no reader maps any longer. */
void guard_collect(struct guard *guard);
/* Lets go of the files that someone is waiting to write to. Call it on SIGIO. */
void guard_give_way(struct guard *guard);

#endif
