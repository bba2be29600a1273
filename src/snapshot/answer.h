/* SPDX-License-Identifier: BSD-2-Clause */
/* Helpers for struct rdmamap_answer, which every part of the project uses. */
#ifndef SNAPSHOT_ANSWER_H
#define SNAPSHOT_ANSWER_H

#include "rdmamap.h"
#include "util/address.h"

/* The size of an answer in the oldest header that a caller can have been built with. */
#define ANSWER_LEAST_SIZE 456

/* Sets every field to the value that means "does not apply". */
void answer_clear(struct rdmamap_answer *answer);
/* True if an answer that another process wrote is safe to use. */
bool answer_is_sound(const struct rdmamap_answer *answer);

struct ip_address answer_address(const struct rdmamap_answer *answer);

/* This copies in pieces. For the whole struct, a compiler would use a slow string instruction. */
static inline void answer_copy(struct rdmamap_answer *to, const struct rdmamap_answer *from)
{
	const size_t piece = 16;

#pragma GCC unroll 32
	for (size_t at = 0; at + piece < sizeof(*to); at += piece)
		memcpy((char *)to + at, (const char *)from + at, piece);
	memcpy((char *)(to + 1) - piece, (const char *)(from + 1) - piece, piece);
}

static inline bool answer_has_address(const struct rdmamap_answer *answer,
				      const struct ip_address *address)
{
	return address->family == answer->family &&
	       memcmp(address->bytes, answer->address_bytes, 16) == 0;
}

bool answer_subnet_has(const struct rdmamap_answer *answer, const struct ip_address *other);
bool answer_same_port(const struct rdmamap_answer *a, const struct rdmamap_answer *b);
bool answer_is_active(const struct rdmamap_answer *answer);
/* True if the answer has an address that is not link-local. */
bool answer_is_routable(const struct rdmamap_answer *answer);

/*
 * The kernel keeps this many bytes of a netdev's MTU free for RoCE's longest headers and its CRC.
 */
#define ROCE_OVERHEAD 96
#define ROCE_SMALLEST_MTU 256
#define ROCE_LARGEST_MTU 4096
/* Returns the largest RDMA MTU up to @limit that fits the netdev. If none fits, it returns 256. */
int32_t roce_mtu_within(int32_t netdev_mtu, int32_t limit);

#endif
