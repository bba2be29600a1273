/* SPDX-License-Identifier: BSD-2-Clause */
/* A hash for tables, and for detecting changes and damage. It is not cryptographic. */
#ifndef UTIL_HASH_H
#define UTIL_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_step(uint64_t state, uint64_t word)
{
	state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return state ^ (state >> 32);
}

static inline uint64_t hash_bytes(const void *data, size_t length)
{
	const uint8_t *bytes = data;
	uint64_t state = length;
	uint64_t word;

	for (; length >= sizeof(word); bytes += sizeof(word), length -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		state = hash_step(state, word);
	}
	for (word = 0; length; length--)
		word = word << 8 | bytes[length - 1];
	return hash_step(state, word);
}

#endif
