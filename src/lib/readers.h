/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A lock for many readers and a rare writer; all zeros is unlocked. The readers of a plain rwlock
 * fight over one cache line, which costs more than a lookup. Here each thread counts itself in on a
 * cache line of its own, and a writer waits until all the counts are zero.
 */
#ifndef LIB_READERS_H
#define LIB_READERS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define READERS_SLOT_BITS 6
#define READERS_SLOTS (1U << READERS_SLOT_BITS)

struct readers_slot {
	_Alignas(128) _Atomic uint32_t count; /* processors fetch cache lines in pairs */
};

struct readers {
	struct readers_slot slots[READERS_SLOTS];
	/* each is set once; if all are taken, threads share */
	_Atomic uintptr_t owners[READERS_SLOTS];
	pthread_mutex_t writer;
	_Atomic bool are_excluded;
};

struct readers_slot *readers_find_slot(struct readers *readers, uintptr_t self, uint32_t first);

/* Returns the calling thread's slot, which is always the same one. */
static inline struct readers_slot *readers_own_slot(struct readers *readers)
{
	const uintptr_t self = (uintptr_t)pthread_self();
	const uint32_t first =
		(uint32_t)(self * UINT64_C(0x9e3779b97f4a7c15) >> (64 - READERS_SLOT_BITS));

	if (atomic_load_explicit(&readers->owners[first], memory_order_relaxed) == self)
		return &readers->slots[first];
	return readers_find_slot(readers, self, first);
}

/* Returns false if a writer is at work, and the caller may not read. Leave in both cases. */
static inline bool readers_enter(struct readers *readers, struct readers_slot *slot)
{
	slot->count++;
	return !readers->are_excluded;
}

static inline void readers_leave(struct readers_slot *slot)
{
	slot->count--;
}

/* Waits until no other thread writes. The caller may then read, or go on to readers_exclude(). */
void readers_begin_turn(struct readers *readers);
/* Waits until no other thread reads, and keeps them out until the end of the turn. */
void readers_exclude(struct readers *readers);
/* Ends the turn. The caller is then a reader, and must leave. */
void readers_end_turn(struct readers *readers);

#endif
