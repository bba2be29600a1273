/* SPDX-License-Identifier: BSD-2-Clause */
/* The daemon's runtime directory as a reader sees it: which one is meant, and its status page. */
#ifndef SNAPSHOT_RUNTIME_H
#define SNAPSHOT_RUNTIME_H

#include <linux/futex.h>
#include <stdbool.h>

#include "snapshot/format.h"
#include "util/clock.h"
#include "util/error.h"

#define RUNTIME_DIR_SIZE 2048

/* A daemon reports that its map is behind once the map has lacked a change for this long. */
#define STATUS_FAR_BEHIND SECOND

/*
 * Returns the directory that was named: @option unless that is NULL or empty, else
 * $RDMAMAP_RUNTIME_DIR, else NULL.
 */
const char *runtime_dir_named(const char *option);
/* Like runtime_dir_named(), but returns the default directory if none was named. */
const char *runtime_dir_of(const char *option);

/*
 * Stores an absolute copy of @directory, since a library's caller may call chdir(). Free *@copy
 * even after a failure.
 */
int runtime_dir_pin(char **copy, const char *directory);

/*
 * Returns the path of a file in @directory, or NULL. It is from malloc(), since a library's caller
 * may have little stack.
 */
char *runtime_file(const char *directory, const char *name);

/*
 * Maps the status page in @directory. Fails with -ESTALE if there is none, or if it is from another
 * release. Add @skew to this process's monotonic clock to get the daemon's.
 */
int status_open(const struct status_page **page, int64_t *skew, const char *directory,
		struct error *error);
void status_close(const struct status_page *page);

/* True if the lease has run out although the daemon runs and has a map. */
bool status_is_behind(const struct status_page *page, int64_t skew);
/* Returns for how many nanoseconds the map has lacked a change. */
int64_t status_lag(const struct status_page *page);
/* Fails with -ESTALE, and says why, unless a live daemon holds its lease. */
int status_check(const struct status_page *page, int64_t skew, const char *directory,
		 struct error *error);

static inline bool status_has_owner(const struct status_page *page)
{
	return atomic_load_explicit(&page->owner, memory_order_relaxed) & FUTEX_TID_MASK;
}

/* A lease that seems to start in the future was set by another clock, so it does not count. */
static inline bool status_is_live(const struct status_page *page, int64_t skew)
{
	const int64_t start = atomic_load_explicit(&page->lease_start, memory_order_acquire);

	return status_has_owner(page) && start &&
	       (uint64_t)clock_coarse() + (uint64_t)skew - (uint64_t)start <
		       (uint64_t)page->lease_length;
}

/* Stores a number that identifies the calling thread's network namespace. */
int netns_identify(uint64_t *netns);

#endif
