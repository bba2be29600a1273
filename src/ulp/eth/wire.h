/* SPDX-License-Identifier: BSD-2-Clause */
/* The layout of the headers, and the Internet checksum (RFC 1071), at any alignment. */
#ifndef ULP_ETH_WIRE_H
#define ULP_ETH_WIRE_H

#include <arpa/inet.h>
#include <stdint.h>
#include <string.h>

/* Sizes, and offsets from the start of each header. */
enum {
	WIRE_MACS_SIZE = 12,
	WIRE_TYPE_SIZE = 2,
	WIRE_TAG_SIZE = 4,

	WIRE_IPV4_CLASS = 1,
	WIRE_IPV4_LENGTH = 2,
	WIRE_IPV4_FRAGMENT = 6,
	WIRE_IPV4_HOPS = 8,
	WIRE_IPV4_PROTOCOL = 9,
	WIRE_IPV4_CHECKSUM = 10,
	WIRE_IPV4_ADDRESSES = 12,
	WIRE_IPV4_SIZE = 20,

	WIRE_IPV6_LENGTH = 4,
	WIRE_IPV6_PROTOCOL = 6,
	WIRE_IPV6_HOPS = 7,
	WIRE_IPV6_ADDRESSES = 8,
	WIRE_IPV6_SIZE = 40,

	WIRE_UDP_DESTINATION = 2,
	WIRE_UDP_LENGTH = 4,
	WIRE_UDP_CHECKSUM = 6,
	WIRE_UDP_SIZE = 8
};

/* The largest UDP payload of a packet of up to @mtu bytes; negative if the headers do not fit. */
static inline int32_t wire_max_payload(int32_t family, int32_t mtu)
{
	/* IPv6's length field leaves its own header out. */
	const int32_t longest = UINT16_MAX + (family == AF_INET ? 0 : WIRE_IPV6_SIZE);

	return (mtu < longest ? mtu : longest) - WIRE_UDP_SIZE -
	       (family == AF_INET ? WIRE_IPV4_SIZE : WIRE_IPV6_SIZE);
}

static inline uint16_t wire_get16(const uint8_t *at)
{
	return (uint16_t)(at[0] << 8 | at[1]);
}

static inline void wire_put16(uint8_t *at, uint32_t value)
{
	const uint16_t word = htons((uint16_t)value);

	memcpy(at, &word, sizeof(word));
}

/*
 * Sums are taken over words as they lie in memory, which gives the checksum in wire order on any
 * machine. A number joins a sum as htons(number).
 */
static inline uint64_t checksum_add(uint64_t sum, uint64_t word)
{
	sum += word;
	return sum + (sum < word);
}

/* Adds @size bytes, which is even or 1, and at most 8. */
static inline uint64_t checksum_word(uint64_t sum, const uint8_t *bytes, size_t size)
{
	uint64_t word = 0;

	memcpy(&word, bytes, size);
	return checksum_add(sum, word);
}

/* Only the last run of bytes in a sum may have an odd @length. */
static inline uint64_t checksum_bytes(uint64_t sum, const uint8_t *bytes, size_t length)
{
	uint64_t other = 0; /* a second chain of carries, which runs beside the first */

	for (; length >= 32; bytes += 32, length -= 32) {
		sum = checksum_word(checksum_word(sum, bytes, 8), bytes + 16, 8);
		other = checksum_word(checksum_word(other, bytes + 8, 8), bytes + 24, 8);
	}
	sum = checksum_add(sum, other);
	if (length == 0)
		return sum;
	for (; length >= 8; bytes += 8, length -= 8)
		sum = checksum_word(sum, bytes, 8);
	if (length & 4)
		sum = checksum_word(sum, bytes, 4);
	if (length & 2)
		sum = checksum_word(sum, bytes + (length & 4), 2);
	return length & 1 ? checksum_word(sum, bytes + (length & 6), 1) : sum;
}

/* The checksum, in wire order. It is 0 for bytes that hold their own right checksum. */
static inline uint16_t checksum_finish(uint64_t sum)
{
	/* A number plus itself with its halves swapped has their sum, carry included, on top. */
	const uint32_t half = (uint32_t)((sum + (sum << 32 | sum >> 32)) >> 32);

	return (uint16_t)(~(half + (half << 16 | half >> 16)) >> 16);
}

#endif
