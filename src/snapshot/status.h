/* SPDX-License-Identifier: BSD-2-Clause */
/* The reader's side of the daemon's status page, and which namespace is whose. */
#ifndef SNAPSHOT_STATUS_H
#define SNAPSHOT_STATUS_H

#include <linux/futex.h>
#include <stdbool.h>

#include "snapshot/format.h"
#include "util/clock.h"
#include "util/error.h"

/* From here on, a daemon says that its map is behind. */
#define STATUS_FAR_BEHIND SECOND

/*
 * Maps the page in @directory, or fails with -ESTALE if there is none. @skew gets
 * what to add to this process's clock to have the daemon's.
 */
int status_open(const struct status_page **page, int64_t *skew, const char *directory,
		struct error *error);
void status_close(const struct status_page *page);

/* Whether the lease has run out although the daemon runs and has a map. */
bool status_is_behind(const struct status_page *page, int64_t skew);
/* For how long the map has lacked a change. */
int64_t status_lag(const struct status_page *page);
/* Fails with -ESTALE, and says why, unless a live daemon holds its lease. */
int status_check(const struct status_page *page, int64_t skew, const char *directory,
		 struct error *error);

static inline bool status_has_owner(const struct status_page *page)
{
	return atomic_load_explicit(&page->owner, memory_order_relaxed) & FUTEX_TID_MASK;
}

/* A lease that seems to start in the future is by another clock, and proves nothing. */
static inline bool status_is_live(const struct status_page *page, int64_t skew)
{
	const int64_t start = atomic_load_explicit(&page->lease_start, memory_order_acquire);

	return status_has_owner(page) && start &&
	       (uint64_t)clock_coarse() + (uint64_t)skew - (uint64_t)start <
		       (uint64_t)page->lease_length;
}

/* A number for the calling thread's network namespace. */
int netns_identify(uint64_t *netns);

#endif
