/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/readers.h"

#define PROBES 8

pthread_rwlock_t *readers_find_slot(struct readers *readers, uintptr_t self, uint32_t first)
{
	for (uint32_t i = 0; i < PROBES; i++) {
		const uint32_t slot = (first + i) % READERS_SLOTS;
		uintptr_t owner =
			atomic_load_explicit(&readers->owners[slot], memory_order_relaxed);

		if (owner == self || (!owner && atomic_compare_exchange_strong(
							&readers->owners[slot], &owner, self)))
			return &readers->slots[slot].lock;
	}
	return &readers->slots[first].lock;
}

void readers_exclude(struct readers *readers)
{
	for (uint32_t slot = 0; slot < READERS_SLOTS; slot++)
		pthread_rwlock_wrlock(&readers->slots[slot].lock);
}

void readers_admit_others(struct readers *readers)
{
	const pthread_rwlock_t *own = readers_slot(readers);

	for (uint32_t slot = READERS_SLOTS; slot-- > 0;)
		if (&readers->slots[slot].lock != own)
			pthread_rwlock_unlock(&readers->slots[slot].lock);
}
