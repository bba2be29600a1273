/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts answers in order, best first. docs/mapping.md describes the rules. */
#ifndef MAP_RANK_H
#define MAP_RANK_H

#include "map/stack.h"

/* The rules, in the order in which they are tried. */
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
	RANK_POSITION, /* given by the caller; it follows the kernel's order of addresses */
};

/* An answer's value under each rule; the lower wins. A lookup by address clears RANK_ALIAS. */
struct rank_key {
	uint32_t by[RANK_POSITION + 1];
};

struct rank_key rank_key_of(const struct rdmamap_answer *answer, const struct match *match,
			    bool prefer_roce_v1, uint32_t position);

/* Returns a negative number if @a comes first. @rule gets the rule that decided. */
int rank_compare(const struct rank_key *a, const struct rank_key *b, enum rank_rule *rule);
/* Sorts @keys and returns their positions, best first, or NULL. The caller frees the result. */
uint32_t *rank_sort(struct rank_key *keys, size_t count);

/* Returns the name of a value of RANK_ADDRESS, such as "IPv4". */
const char *rank_address_name(uint32_t value);

#endif
