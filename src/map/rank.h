/* SPDX-License-Identifier: BSD-2-Clause */
/* The order of answers. docs/mapping.md gives the rules in words. */
#ifndef MAP_RANK_H
#define MAP_RANK_H

#include "map/match.h"

/* In the order in which they are tried. */
enum rank_rule {
	RANK_STATE,
	RANK_ADDRESS,
	RANK_ALIAS,
	RANK_BIND,
	RANK_GID_TYPE,
	RANK_DEVICE,
	RANK_PORT,
	RANK_DEPTH,
	RANK_IFINDEX,
	RANK_POSITION, /* the caller's: in the end, the kernel's order of addresses */
};

/* An answer's value under each rule; the lower wins. A lookup by address clears RANK_ALIAS. */
struct rank_key {
	uint32_t by[RANK_POSITION + 1];
};

struct rank_key rank_key_of(const struct rdmamap_answer *answer, const struct match *match,
			    bool prefer_roce_v1, uint32_t position);

/* Negative if @a comes first. @rule gets the rule that decided. */
int rank_compare(const struct rank_key *a, const struct rank_key *b, enum rank_rule *rule);
/* Sorts @keys, and returns their positions, best first, from malloc(); or NULL. */
uint32_t *rank_sort(struct rank_key *keys, size_t count);

/* For the value of RANK_ADDRESS. */
const char *rank_address_name(uint32_t value);

#endif
