/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Times a library lookup against the least that any lookup must do. Both ask for COUNT addresses
 * from 10.1.0.0 on, in a scattered order. The Nth address must have the GID index N.
 *
 * Usage: lookups DIRECTORY COUNT [LOOKUPS]
 *
 * With LOOKUPS, it only makes that many lookups, so that their instructions can be counted.
 */
#include <pthread.h>
#include <rdmamap.h>

#include "race.h"

#define MAX_ADDRESSES 16384
#define SLOT_BITS 16

static struct rdmamap *map;
static struct sockaddr_in addresses[MAX_ADDRESSES];
static uint32_t count;
static uint32_t position;

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static struct entry {
	uint32_t key;
	char value[252];
} entries[MAX_ADDRESSES];
static struct entry *slots[1 << SLOT_BITS];

static const struct sockaddr_in *next_address(void)
{
	position = position + 1 < count ? position + 1 : 0;
	return &addresses[position];
}

static struct entry **probe(uint32_t key)
{
	uint32_t slot = key * 0x9e3779b9U >> (32 - SLOT_BITS);

	while (slots[slot] && slots[slot]->key != key)
		slot = (slot + 1) % (1 << SLOT_BITS);
	return &slots[slot];
}

static bool run_bare(uint32_t turn)
{
	const uint32_t key = next_address()->sin_addr.s_addr;
	struct entry copy;

	(void)turn;
	pthread_rwlock_rdlock(&lock);

	const int64_t now = clock_coarse();

	copy = **probe(key);
	__asm__ volatile("" : : "r"(&copy) : "memory");
	pthread_rwlock_unlock(&lock);
	return now > 0 && copy.key == key;
}

static bool run_library(uint32_t turn)
{
	const struct sockaddr_in *address = next_address();
	struct rdmamap_answer best;

	(void)turn;
	return rdmamap_lookup(map, (const struct sockaddr *)address, NULL, &best, 1) == 1 &&
	       memcmp(best.address_bytes, &address->sin_addr, 4) == 0 &&
	       best.gid_index == (uint16_t)ntohl(address->sin_addr.s_addr);
}

int main(int argc, char **argv)
{
	count = argc >= 3 ? (uint32_t)parse_int(argv[2]) : 0;
	if (!count || count > MAX_ADDRESSES || rdmamap_open(&map, argv[1]))
		return 2;
	for (uint32_t i = 0; i < count; i++) {
		addresses[i].sin_family = AF_INET;
		addresses[i].sin_addr.s_addr = htonl(0x0a010000 + i * 7919 % count);
		entries[i].key = htonl(0x0a010000 + i);
		*probe(entries[i].key) = &entries[i];
	}
	if (argc == 3)
		race(run_library, run_bare);
	else
		time_turns(run_library, (uint32_t)parse_int(argv[3]));
	return 0;
}
