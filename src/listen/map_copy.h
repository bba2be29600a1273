/* SPDX-License-Identifier: BSD-2-Clause */
/* The map's answers by address, kept so that listening goes on while there is no map. */
#ifndef LISTEN_MAP_COPY_H
#define LISTEN_MAP_COPY_H

#include <rdmamap/listen.h>

#include "kernel/ucma.h"
#include "util/address.h"
#include "util/array.h"

struct map_entry {
	struct ip_address address; /* none for a port that has no address */
	uint32_t rank;		   /* the map's order: best first */
	struct rdmamap_answer answer;
};

/* Start with the map set and the rest zero. */
struct map_copy {
	struct rdmamap *map;
	ARRAY(struct map_entry) entries;
	uint64_t digest;
	bool loaded; /* there has been a map */
	bool live;   /* there is one now, and this is it */
	bool has_iwarp;
};

/* A run of entries, for ARRAY_FOR_EACH. */
struct map_span {
	const struct map_entry *items;
	size_t count;
};

/* Costs no system call while the map is unchanged. After a failure the last copy stays. */
int map_copy_refresh(struct map_copy *copy);
void map_copy_free(struct map_copy *copy);

/* Fill a copy with these two: each answer, best first, and then the index. */
int map_copy_add(struct map_copy *copy, const struct rdmamap_answer *answer);
void map_copy_index(struct map_copy *copy);

/* The answers for @address, best first. */
struct map_span map_copy_find(const struct map_copy *copy, const struct ip_address *address);

/* The answer for a connection, on its device if it has one. Returns an enum rdmamap_mapped. */
int32_t map_copy_answer(const struct map_copy *copy, const struct ucma_ends *ends,
			struct rdmamap_answer *answer);

#endif
