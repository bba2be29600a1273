/* SPDX-License-Identifier: BSD-2-Clause */
/* Each test_*.c is one program, run from the top of the tree, and defines these two. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <check.h>
#include <stdint.h>

extern const char unit_name[];
void unit_add_tests(TCase *tests);

/* The same sequence for the same non-zero seed, on any machine. */
static inline uint32_t unit_random(uint64_t *state)
{
	*state ^= *state << 13;
	*state ^= *state >> 7;
	*state ^= *state << 17;
	return (uint32_t)(*state >> 32);
}

#endif
