/* SPDX-License-Identifier: BSD-2-Clause */
/* Frames for the tests of the builder and the parser. */
#ifndef TESTS_UNIT_ETH_SAMPLE_H
#define TESTS_UNIT_ETH_SAMPLE_H

#include <rdmamap/eth.h>

#define MAX_PAYLOAD 1500
#define MAX_FRAME (RDMAMAP_ETH_MAX_HEADERS + MAX_PAYLOAD)

struct sample {
	struct rdmamap_eth_path path;
	struct rdmamap_eth_udp udp;
	struct rdmamap_eth_template headers;
	size_t payload_length;
	size_t length;
	uint8_t payload[MAX_PAYLOAD];
	uint8_t frame[MAX_FRAME];
};

/* Makes the template and the frame from the other members. */
void sample_build(struct sample *sample);
void sample_draw(struct sample *sample, uint64_t *seed);
/* An untagged frame of @family with the payload "hello". */
void sample_plain(struct sample *sample, int32_t family);

/* The one's complement sum, a byte at a time: it shares no code with the library's. */
uint32_t sample_sum(uint32_t sum, const uint8_t *bytes, size_t length);
void sample_assert_parses_back(const struct sample *sample, const uint8_t *frame, size_t length);

#endif
