/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The inside of struct rdmamap. A handle uses the daemon's map or a scan, and keeps that current.
 */
#ifndef LIB_HANDLE_H
#define LIB_HANDLE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "snapshot/runtime.h"
#include "snapshot/snapshot.h"

#define READERS_SLOT_BITS 6
#define READERS_SLOTS (1U << READERS_SLOT_BITS)

#define HANDLE_SCAN_MAX_AGE (100 * MILLISECOND)
/* A daemon falls behind when its host is large and busy. Frequent scans would make that worse. */
#define HANDLE_BEHIND_SCAN_MAX_AGE SECOND

/*
 * A lock for many readers and a rare writer; all zeros is unlocked. The readers of a plain rwlock
 * fight over one cache line, which costs more than a lookup. Here each thread has its own rwlock,
 * and a writer takes them all.
 */
struct readers {
	/* each is set once; if all are taken, threads share */
	_Atomic uintptr_t owners[READERS_SLOTS];
	struct {
		_Alignas(128) pthread_rwlock_t lock; /* processors fetch cache lines in pairs */
	} slots[READERS_SLOTS];
};

pthread_rwlock_t *readers_find_slot(struct readers *readers, uintptr_t self, uint32_t first);

/* Returns the calling thread's rwlock, which is always the same one. */
static inline pthread_rwlock_t *readers_slot(struct readers *readers)
{
	const uintptr_t self = (uintptr_t)pthread_self();
	const uint32_t first =
		(uint32_t)(self * UINT64_C(0x9e3779b97f4a7c15) >> (64 - READERS_SLOT_BITS));

	if (atomic_load_explicit(&readers->owners[first], memory_order_relaxed) == self)
		return &readers->slots[first].lock;
	return readers_find_slot(readers, self, first);
}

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

/* The slow path of handle_lock_for(). It returns with the lock held, unless it fails. */
int handle_refresh(struct rdmamap *map, bool with_crowd, struct error *error);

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

static inline bool handle_is_ready(const struct handle_state *state, bool with_crowd)
{
	return handle_is_current(state) && !(with_crowd && snapshot_lacks_crowd(&state->snapshot));
}

/*
 * Locks the handle for reading. On success, map->state is current and does not change until
 * handle_unlock(). Without @with_crowd, the snapshot may lack its crowd.
 */
__attribute__((always_inline)) static inline int
handle_lock_for(struct rdmamap *map, bool with_crowd, struct error *error)
{
	pthread_rwlock_t *slot = readers_slot(&map->state->lock);

	pthread_rwlock_rdlock(slot);
	if (handle_is_ready(map->state, with_crowd))
		return 0;
	pthread_rwlock_unlock(slot);
	return handle_refresh(map, with_crowd, error);
}

/* Locks the handle with its whole map. */
int handle_lock(struct rdmamap *map, struct error *error);

static inline void handle_unlock(struct rdmamap *map)
{
	pthread_rwlock_unlock(readers_slot(&map->state->lock));
}

#endif
