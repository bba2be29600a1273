/* SPDX-License-Identifier: BSD-2-Clause */
/* From the map and a wanted address to the kernel listens that reach it. No I/O. */
#ifndef LISTEN_PLAN_H
#define LISTEN_PLAN_H

#include "listen/map_copy.h"

/* No family means every address, and an unspecified address every one of its family. */
struct plan_target {
	struct ip_address address;
	int32_t scope; /* of a link-local address; 0 for each netdev that has it */
};

enum plan_mode {
	PLAN_FEWEST,	   /* a wildcard listen where that reaches everything */
	PLAN_EACH_ADDRESS, /* never a wildcard */
	PLAN_AS_GIVEN,	   /* whatever the map says: for TCP */
};

struct plan_item {
	struct plan_target target;
	bool usable;
	uint64_t binding; /* differs when a listen on the address would bind differently */
};

struct plan {
	ARRAY(struct plan_item) listens; /* in the order of plan_compare() */
};

/* Adds to @plan, whose array the caller frees. Returns 0 or -ENOMEM. */
int plan_make(struct plan *plan, const struct map_copy *copy, const struct plan_target *wanted,
	      enum plan_mode mode);

int plan_compare(const struct plan_target *a, const struct plan_target *b);
bool plan_is_wildcard(const struct plan_target *target);
/* Whether some address is in both. */
bool plan_overlaps(const struct plan_target *a, const struct plan_target *b);

/* "10.0.0.1:4420", "[fe80::1%3]:4420" or "*:4420". Returns @text. */
#define PLAN_TEXT_SIZE 72
const char *plan_format(const struct plan_target *target, uint16_t port, char text[PLAN_TEXT_SIZE]);
#define PLAN_TEXT(target, port) plan_format(target, port, (char[PLAN_TEXT_SIZE]){ 0 })

#endif
