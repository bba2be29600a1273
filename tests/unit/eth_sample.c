/* SPDX-License-Identifier: BSD-2-Clause */
/* Makes the sample frames for the tests of the frame builder and the parser. */
#include "eth_sample.h"

#include <stdbool.h>

#include "unit.h"

/* Runs of 0xff make carries, which is where checksums go wrong. */
static void fill(uint8_t *bytes, size_t length, uint64_t *seed)
{
	const bool heavy = unit_random(seed) % 4 == 0;

	for (size_t i = 0; i < length; i++)
		bytes[i] = heavy && unit_random(seed) % 16 ? 0xff : (uint8_t)unit_random(seed);
}

static void draw_path(struct rdmamap_eth_path *path, uint64_t *seed)
{
	path->family = unit_random(seed) % 2 ? AF_INET : AF_INET6;
	path->cast = RDMAMAP_ETH_UNICAST;
	path->max_frame_payload = MAX_PAYLOAD;
	fill(path->source_bytes, path->family == AF_INET ? 4 : 16, seed);
	fill(path->destination_bytes, path->family == AF_INET ? 4 : 16, seed);
	fill(path->source_mac, RDMAMAP_ETH_MAC_BYTES, seed);
	fill(path->destination_mac, RDMAMAP_ETH_MAC_BYTES, seed);
	path->tag_count = unit_random(seed) % (RDMAMAP_MAX_VLANS + 1);
	for (uint32_t i = 0; i < path->tag_count; i++) {
		path->tags[i].protocol =
			unit_random(seed) % 2 ? RDMAMAP_ETH_8021Q : RDMAMAP_ETH_8021AD;
		path->tags[i].id = unit_random(seed) % 4095;
		path->tags[i].priority = unit_random(seed) % 8;
		path->tags[i].drop_eligible = unit_random(seed) % 2;
	}
}

void sample_build(struct sample *sample)
{
	ck_assert_int_eq(rdmamap_eth_prepare(&sample->headers, &sample->path, &sample->udp, NULL),
			 0);
	sample->length = rdmamap_eth_header_size(&sample->headers) + sample->payload_length;
	ck_assert_int_eq(rdmamap_eth_build(&sample->headers, sample->frame, sample->length,
					   sample->payload, sample->payload_length),
			 sample->length);
}

void sample_draw(struct sample *sample, uint64_t *seed)
{
	memset(sample, 0, sizeof(*sample));
	draw_path(&sample->path, seed);
	sample->udp.source_port = (uint16_t)unit_random(seed);
	sample->udp.destination_port = 1 + unit_random(seed) % UINT16_MAX;
	sample->udp.hop_limit = 1 + unit_random(seed) % UINT8_MAX;
	sample->udp.traffic_class = (uint8_t)unit_random(seed);
	if (sample->path.family == AF_INET6)
		sample->udp.flow_label = unit_random(seed) & 0xfffff;
	sample->payload_length = unit_random(seed) % (unit_random(seed) % 2 ? 80 : MAX_PAYLOAD + 1);
	fill(sample->payload, sample->payload_length, seed);
	sample_build(sample);
}

void sample_plain(struct sample *sample, int32_t family)
{
	*sample = (struct sample){
		.path = { .family = family,
			  .cast = RDMAMAP_ETH_UNICAST,
			  .max_frame_payload = 100,
			  .source_bytes = { 10, 0, 0, 1 },
			  .destination_bytes = { 10, 0, 0, 2 } },
		.udp = { .source_port = 1, .destination_port = 2 },
		.payload = "hello",
		.payload_length = 5,
	};
	sample_build(sample);
}

uint32_t sample_sum(uint32_t sum, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		sum += i % 2 ? bytes[i] : bytes[i] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

void sample_assert_parses_back(const struct sample *sample, const uint8_t *frame, size_t length)
{
	const struct rdmamap_eth_path *path = &sample->path;
	struct rdmamap_eth_datagram got;

	ck_assert_int_eq(rdmamap_eth_parse(frame, length, 0, &got), 0);
	ck_assert(got.family == path->family && got.tag_count == path->tag_count &&
		  got.checksum_verified && !got.fault);
	ck_assert(!memcmp(got.tags, path->tags, sizeof(got.tags)) &&
		  !memcmp(got.source_mac, path->source_mac, sizeof(got.source_mac)) &&
		  !memcmp(got.destination_mac, path->destination_mac, sizeof(got.source_mac)) &&
		  !memcmp(got.source_bytes, path->source_bytes, 16) &&
		  !memcmp(got.destination_bytes, path->destination_bytes, 16));
	ck_assert(got.source_port == sample->udp.source_port &&
		  got.destination_port == sample->udp.destination_port &&
		  got.hop_limit == sample->udp.hop_limit &&
		  got.traffic_class == sample->udp.traffic_class &&
		  got.flow_label == sample->udp.flow_label);
	ck_assert(got.payload_length == sample->payload_length &&
		  !memcmp(got.payload, sample->payload, got.payload_length));
}
