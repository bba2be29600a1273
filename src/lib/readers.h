/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A lock for many readers and a rare writer. A plain rwlock makes its readers fight over one cache
 * line, which costs more than a lookup. Here each thread has its own, and a writer takes them all.
 */
#ifndef LIB_READERS_H
#define LIB_READERS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#define READERS_SLOT_BITS 6
#define READERS_SLOTS (1U << READERS_SLOT_BITS)

/* All zeros is a free one. */
struct readers {
	_Atomic uintptr_t owners[READERS_SLOTS]; /* each is set once; later threads share */
	struct {
		_Alignas(128) pthread_rwlock_t lock; /* processors fetch lines in pairs */
	} slots[READERS_SLOTS];
};

pthread_rwlock_t *readers_find_slot(struct readers *readers, uintptr_t self, uint32_t first);

/* The calling thread's lock: always the same one. */
static inline pthread_rwlock_t *readers_slot(struct readers *readers)
{
	const uintptr_t self = (uintptr_t)pthread_self();
	const uint32_t first =
		(uint32_t)(self * UINT64_C(0x9e3779b97f4a7c15) >> (64 - READERS_SLOT_BITS));

	if (atomic_load_explicit(&readers->owners[first], memory_order_relaxed) == self)
		return &readers->slots[first].lock;
	return readers_find_slot(readers, self, first);
}

void readers_exclude(struct readers *readers);
/* Lets them in again, but for the calling thread's slot, which it unlocks as a reader would. */
void readers_admit_others(struct readers *readers);

#endif
