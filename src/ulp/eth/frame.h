/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the Ethernet code shares: the layout of the headers, the checksum, size limits and refusals.
 */
#ifndef ULP_ETH_FRAME_H
#define ULP_ETH_FRAME_H

#include <arpa/inet.h>
#include <rdmamap.h>
#include <rdmamap/eth.h>
#include <stdint.h>
#include <string.h>

#include "snapshot/reason.h"
#include "util/sized.h"

/*
 * Refuses an argument. Each public function collects its cause in a struct rdmamap_why of its own,
 * and copies that out at the end.
 */
#define eth_invalid(why, ...) why_fail(why, -EINVAL, REASON_INVALID, __VA_ARGS__)

/* The sizes of the headers, and the offsets of their fields from the start of each header. */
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

/*
 * Returns the largest UDP payload in a packet of @mtu bytes. It is negative if the headers do not
 * fit.
 */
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
 * The Internet checksum (RFC 1071), at any alignment. Words are added as they lie in memory, which
 * gives the checksum in wire order on any machine. To add a number, add htons(number).
 */
static inline uint64_t checksum_add(uint64_t sum, uint64_t word)
{
	sum += word;
	return sum + (sum < word);
}

/* Adds @size bytes to the sum. @size is 1, or even and at most 8. */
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

/* Returns the checksum in wire order. It is 0 for bytes that include their own correct checksum. */
static inline uint16_t checksum_finish(uint64_t sum)
{
	/*
	 * Adding a number to itself with its halves swapped leaves the sum of the halves, with its
	 * carry, in the top half.
	 */
	const uint32_t half = (uint32_t)((sum + (sum << 32 | sum >> 32)) >> 32);

	return (uint16_t)(~(half + (half << 16 | half >> 16)) >> 16);
}

/*
 * Returns the size of the largest UD message from @answer's address, or -1 if it has no active port
 * with UD.
 */
int32_t eth_max_ud_payload(const struct rdmamap_answer *answer);

/* Reports a system call that failed with the negative errno @code, and appends the errno's text. */
#define eth_failed(why, code, format, ...)                                                 \
	({                                                                                 \
		const int failed_ = (code);                                                \
		why_fail(why, failed_, REASON_SYSTEM_ERROR, format ": %s.", ##__VA_ARGS__, \
			 strerror(-failed_));                                              \
	})

/* Like sized_read(), but explains a failure in @why. */
static inline int eth_read_settings(void *ours, size_t our_size, const void *theirs,
				    size_t their_size, struct rdmamap_why *why)
{
	if (!theirs)
		return eth_invalid(why, "A struct that the call needs is NULL.");
	if (sized_read(ours, our_size, theirs, their_size) == 0)
		return 0;
	return why_fail(why, -E2BIG, REASON_INVALID,
			"A setting is newer than this librdmamap-ulp. "
			"Upgrade the library, or leave the setting zero.");
}

#endif
