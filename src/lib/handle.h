/* SPDX-License-Identifier: BSD-2-Clause */
/* What is behind struct rdmamap: the choice between the daemon's map and a scan, kept current. */
#ifndef LIB_HANDLE_H
#define LIB_HANDLE_H

#include "lib/readers.h"
#include "snapshot/runtime.h"
#include "snapshot/snapshot.h"
#include "snapshot/status.h"

#define HANDLE_SCAN_MAX_AGE (100 * MILLISECOND)
/* A daemon falls behind on a host that is large and busy, where many scans would make it worse. */
#define HANDLE_BEHIND_SCAN_MAX_AGE SECOND

/* Fills an empty @snapshot without the daemon. */
typedef int (*handle_scanner)(void *context, struct snapshot *snapshot, struct error *error);

struct handle_options {
	const char *directory; /* as for rdmamap_open() */
	handle_scanner scan;
	void *context;
	bool about_daemon; /* take the map of a daemon that is behind, to say how it is */
	bool direct;	   /* always scan */
	bool with_host;	   /* load the host behind the daemon's map too */
};

/*
 * A forked child finds these pages zeroed, which is a free lock and no map, whatever other threads
 * were doing at the time.
 */
struct handle_state {
	struct readers lock;
	struct snapshot snapshot;
	const struct status_page *page; /* NULL if the snapshot is from a scan */
	int64_t skew;
	uint64_t generation;
	int64_t scanned_at;
	bool behind;			  /* a daemon of this map runs, but its lease has run out */
	char directory[RUNTIME_DIR_SIZE]; /* where the page is */
};

struct rdmamap {
	struct handle_state *state;
	struct handle_options options;
	char *directory; /* the one that was named, or NULL */
	uint64_t netns;
};

int handle_open(struct rdmamap **map, const struct handle_options *options);

/* For handle_lock(). Returns with the lock held, unless it fails. */
int handle_refresh(struct rdmamap *map, struct error *error);

static inline bool handle_is_current(const struct handle_state *state)
{
	if (state->page)
		return status_is_live(state->page, state->skew) &&
		       atomic_load_explicit(&state->page->generation, memory_order_acquire) ==
			       state->generation;
	return state->snapshot.header &&
	       clock_coarse() - state->scanned_at <
		       (state->behind ? HANDLE_BEHIND_SCAN_MAX_AGE : HANDLE_SCAN_MAX_AGE);
}

/* On success map->state is current, and stays as it is until handle_unlock(). */
__attribute__((always_inline)) static inline int handle_lock(struct rdmamap *map,
							     struct error *error)
{
	pthread_rwlock_t *slot = readers_slot(&map->state->lock);

	pthread_rwlock_rdlock(slot);
	if (handle_is_current(map->state))
		return 0;
	pthread_rwlock_unlock(slot);
	return handle_refresh(map, error);
}

static inline void handle_unlock(struct rdmamap *map)
{
	pthread_rwlock_unlock(readers_slot(&map->state->lock));
}

#endif
