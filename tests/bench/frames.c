/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Times the headers of a 64-byte datagram, checksums included, against a memcpy() of the frame.
 * Both are calls into a shared library, on the same ring of buffers, in alternating rounds.
 * Prints a line for each kind of frame: its name, its length and the two medians in nanoseconds.
 */
#include <rdmamap/eth.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/array.h"
#include "util/clock.h"

#define PAYLOAD 64
#define SLOTS 32
#define SLOT_SIZE 192
#define CALLS 20000
#define ROUNDS 301

static _Alignas(64) struct {
	uint8_t ring[SLOTS][SLOT_SIZE];
	uint8_t original[SLOT_SIZE];
} memory;

static double time_headers(const struct rdmamap_eth_template *headers)
{
	const size_t size = rdmamap_eth_header_size(headers);
	const int64_t start = clock_now();

	for (size_t i = 0; i < CALLS; i++) {
		uint8_t *frame = memory.ring[i % SLOTS];

		rdmamap_eth_write_headers(headers, frame, SLOT_SIZE, frame + size, PAYLOAD);
	}
	return (double)(clock_now() - start) / CALLS;
}

static double time_copies(size_t length)
{
	const int64_t start = clock_now();

	for (size_t i = 0; i < CALLS; i++) {
		uint8_t *frame = memory.ring[i % SLOTS];

		/* Hides the bounds, and keeps the compiler from dropping a copy. */
		__asm__ volatile("" : "+r"(frame), "+r"(length) : : "memory");
		memcpy(frame, memory.original, length);
	}
	return (double)(clock_now() - start) / CALLS;
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

static double median(double times[ROUNDS])
{
	qsort(times, ROUNDS, sizeof(*times), compare_times);
	return times[ROUNDS / 2];
}

static int measure(const char *name, int32_t family, uint32_t tag_count)
{
	const struct rdmamap_eth_path path = {
		.family = family,
		.cast = RDMAMAP_ETH_MULTICAST,
		.max_frame_payload = 1400,
		.tag_count = tag_count,
		.tags = { { .protocol = RDMAMAP_ETH_8021AD }, { .protocol = RDMAMAP_ETH_8021Q } },
	};
	const struct rdmamap_eth_udp udp = { .source_port = 5000, .destination_port = 5000 };
	struct rdmamap_eth_template headers;
	struct rdmamap_eth_datagram datagram;
	double copies[ROUNDS], writes[ROUNDS];

	if (rdmamap_eth_prepare(&headers, &path, &udp, NULL))
		return 1;

	const size_t length = rdmamap_eth_header_size(&headers) + PAYLOAD;

	for (size_t round = 0; round < ROUNDS; round++) {
		copies[round] = time_copies(length);
		writes[round] = time_headers(&headers);
	}
	/* What was timed must have made a good frame. */
	if (rdmamap_eth_parse(memory.ring[0], length, 0, &datagram) || !datagram.checksum_verified)
		return 1;
	printf("%s %zu %.3f %.3f\n", name, length, median(writes), median(copies));
	return 0;
}

int main(void)
{
	for (size_t i = 0; i < SLOT_SIZE; i++)
		memory.original[i] = (uint8_t)(i * 37);
	return measure("IPv4", AF_INET, 0) || measure("IPv6", AF_INET6, 0) ||
	       measure("IPv6+2tags", AF_INET6, 2);
}
