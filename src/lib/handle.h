/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The inside of struct rdmamap. A handle uses the daemon's map or a scan, and keeps that current.
 */
#ifndef LIB_HANDLE_H
#define LIB_HANDLE_H

#include "lib/readers.h"
#include "snapshot/runtime.h"
#include "snapshot/snapshot.h"

#define HANDLE_SCAN_MAX_AGE (100 * MILLISECOND)
/* A daemon falls behind when its host is large and busy. Frequent scans would make that worse. */
#define HANDLE_BEHIND_SCAN_MAX_AGE SECOND

/* Fills an empty @snapshot without the daemon. */
typedef int (*handle_scanner)(void *context, struct snapshot *snapshot, struct error *error);

struct handle_options {
	const char *directory; /* as for rdmamap_open() */
	handle_scanner scan;
	void *context;
	bool about_daemon; /* accept the map of a daemon that is behind, to report on the daemon */
	bool direct;	   /* always scan */
	bool with_host;	   /* also load the recording of the host from the daemon's snapshot */
};

/*
 * The kernel zeroes this memory in a forked child. The child therefore has a free lock and no map,
 * whatever other threads were doing at the fork.
 */
struct handle_state {
	struct readers lock;
	struct snapshot snapshot;
	const struct status_page *page; /* NULL if the snapshot is from a scan */
	int64_t skew;
	uint64_t edition;
	int64_t scanned_at;
	bool with_crowd; /* the refresh that is under way is to load the crowd too */
	bool behind;	 /* this map's daemon runs, but its lease has run out */
	char directory[RUNTIME_DIR_SIZE]; /* the directory of the status page */
};

struct rdmamap {
	struct handle_state *state;
	struct handle_options options;
	char *directory; /* the runtime directory that the caller named, or NULL */
	uint64_t netns;
};

int handle_open(struct rdmamap **map, const struct handle_options *options);

static inline bool handle_is_current(const struct handle_state *state)
{
	if (state->page)
		return status_is_live(state->page, state->skew) &&
		       atomic_load_explicit(&state->page->edition, memory_order_acquire) ==
			       state->edition;
	return state->snapshot.header &&
	       clock_coarse() - state->scanned_at <
		       (state->behind ? HANDLE_BEHIND_SCAN_MAX_AGE : HANDLE_SCAN_MAX_AGE);
}

/*
 * Locks the handle for reading. On success, map->state is current and does not change until
 * handle_unlock(). Without @with_crowd, the snapshot may lack its crowd.
 */
int handle_lock_for(struct rdmamap *map, bool with_crowd, struct error *error);
void handle_unlock(struct rdmamap *map);

/* Locks the handle with its whole map. */
static inline int handle_lock(struct rdmamap *map, struct error *error)
{
	return handle_lock_for(map, true, error);
}

#endif
