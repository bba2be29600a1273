/* SPDX-License-Identifier: BSD-2-Clause */
/* Decides which kernel listens reach a wanted address, from a listener's own copy of the map. */
#ifndef LISTEN_PLAN_H
#define LISTEN_PLAN_H

#include <rdmamap/listen.h>

#include "kernel/ucma.h"
#include "snapshot/lookup.h"

/*
 * The answers that had a port in the last map that a listener has seen. With them, listening goes
 * on while there is no map. Start with the member "map" set and the rest zero.
 */
struct map_copy {
	struct rdmamap *map;
	struct snapshot snapshot; /* empty until there has been a map */
	uint64_t digest;	  /* as rdmamap_status() gave it */
	bool live;		  /* true if this is the current map */
	bool has_iwarp;
};

/*
 * Brings the copy up to date. This makes no system call while the map is unchanged. After a failure
 * the last copy stays.
 */
int map_copy_refresh(struct map_copy *copy);
/* Replaces the copy with @answers, which are in the order of their rank. */
int map_copy_fill(struct map_copy *copy, const answer_list *answers);
void map_copy_free(struct map_copy *copy);

static inline bool map_copy_is_loaded(const struct map_copy *copy)
{
	return copy->snapshot.header != NULL;
}

/* The snapshot, or one with no rows if there has been no map. */
const struct snapshot *map_copy_rows(const struct map_copy *copy);

/*
 * Finds the answer for a connection, on the connection's device if it has one. Returns an enum
 * rdmamap_mapped.
 */
int32_t map_copy_answer(const struct map_copy *copy, const struct ucma_ends *ends,
			struct rdmamap_answer *answer);

/*
 * An address to listen on. With no family it means every address. An unspecified address means
 * every address of its family.
 */
struct plan_target {
	struct ip_address address;
	int32_t scope; /* the ifindex of a link-local address; 0 for every netdev that has it */
};

enum plan_mode {
	PLAN_FEWEST,	   /* use a wildcard listen where that reaches everything */
	PLAN_EACH_ADDRESS, /* never use a wildcard listen */
	PLAN_AS_GIVEN,	   /* ignore the map, as for TCP */
};

struct plan_item {
	struct plan_target target;
	bool usable;
	uint64_t binding; /* differs when a listen on the address would bind differently */
};

struct plan {
	ARRAY(struct plan_item) listens; /* in the order of plan_compare() */
};

/*
 * Adds the listens that reach @wanted to @plan. The caller frees the plan's array. Returns 0 or
 * -ENOMEM.
 */
int plan_make(struct plan *plan, const struct map_copy *copy, const struct plan_target *wanted,
	      enum plan_mode mode);

int plan_compare(const struct plan_target *a, const struct plan_target *b);
bool plan_is_wildcard(const struct plan_target *target);
/* True if some address is covered by both targets. */
bool plan_overlaps(const struct plan_target *a, const struct plan_target *b);

/* Writes "10.0.0.1:4420", "[fe80::1%3]:4420" or "*:4420". Returns @text. */
#define PLAN_TEXT_SIZE 72
const char *plan_format(const struct plan_target *target, uint16_t port, char text[PLAN_TEXT_SIZE]);
#define PLAN_TEXT(target, port) plan_format(target, port, (char[PLAN_TEXT_SIZE]){ 0 })

#endif
