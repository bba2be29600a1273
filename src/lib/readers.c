/* SPDX-License-Identifier: BSD-2-Clause */
/* The slow paths of the readers' lock. */
#include "lib/readers.h"

#include "util/clock.h"

#define PROBES 8
/* A reader wakes nobody, so a writer looks again after this long. */
#define PATIENCE (20 * MICROSECOND)

struct readers_slot *readers_find_slot(struct readers *readers, uintptr_t self, uint32_t first)
{
	for (uint32_t i = 0; i < PROBES; i++) {
		const uint32_t slot = (first + i) % READERS_SLOTS;
		uintptr_t owner =
			atomic_load_explicit(&readers->owners[slot], memory_order_relaxed);

		if (owner == self || (!owner && atomic_compare_exchange_strong(
							&readers->owners[slot], &owner, self)))
			return &readers->slots[slot];
	}
	return &readers->slots[first];
}

void readers_begin_turn(struct readers *readers)
{
	pthread_mutex_lock(&readers->writer);
}

void readers_exclude(struct readers *readers)
{
	const struct timespec patience = clock_timespec(PATIENCE);

	readers->are_excluded = true;
	for (uint32_t slot = 0; slot < READERS_SLOTS; slot++)
		while (readers->slots[slot].count)
			nanosleep(&patience, NULL);
}

void readers_end_turn(struct readers *readers)
{
	readers->are_excluded = false;
	readers_enter(readers, readers_own_slot(readers));
	pthread_mutex_unlock(&readers->writer);
}
