/* SPDX-License-Identifier: BSD-2-Clause */
/* Building and parsing frames, checked against a checksum written as RFC 1071 words it. */
#include <errno.h>
#include <netinet/in.h>
#include <rdmamap/eth.h>
#include <stdbool.h>
#include <stdlib.h>

#include "unit.h"
#include "util/array.h"

#define MAX_PAYLOAD 1500
#define MAX_FRAME (RDMAMAP_ETH_MAX_HEADERS + MAX_PAYLOAD)

const char unit_name[] = "eth_frame";

struct sample {
	struct rdmamap_eth_path path;
	struct rdmamap_eth_udp udp;
	struct rdmamap_eth_template headers;
	size_t payload_length;
	size_t length;
	uint8_t payload[MAX_PAYLOAD];
	uint8_t frame[MAX_FRAME];
};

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

static void build(struct sample *sample)
{
	ck_assert_int_eq(rdmamap_eth_prepare(&sample->headers, &sample->path, &sample->udp, NULL),
			 0);
	sample->length = rdmamap_eth_header_size(&sample->headers) + sample->payload_length;
	ck_assert_int_eq(rdmamap_eth_build(&sample->headers, sample->frame, sample->length,
					   sample->payload, sample->payload_length),
			 sample->length);
}

static void draw(struct sample *sample, uint64_t *seed)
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
	build(sample);
}

/* An untagged frame of @family with the payload "hello". */
static void plain(struct sample *sample, int32_t family)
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
	build(sample);
}

static uint32_t reference_sum(uint32_t sum, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		sum += i % 2 ? bytes[i] : bytes[i] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

static void assert_checksums(const struct sample *sample)
{
	const size_t udp_length = 8 + sample->payload_length;
	const uint8_t *udp = sample->frame + sample->length - udp_length;
	uint32_t sum = IPPROTO_UDP + (uint32_t)udp_length;

	sum = reference_sum(sum, sample->path.source_bytes, 16);
	sum = reference_sum(sum, sample->path.destination_bytes, 16);
	ck_assert_uint_eq(reference_sum(sum, udp, udp_length), 0xffff);
	ck_assert(udp[6] || udp[7]);
	if (sample->path.family == AF_INET)
		ck_assert_uint_eq(reference_sum(0, udp - 20, 20), 0xffff);
}

static void assert_parses_back(const struct sample *sample, const uint8_t *frame, size_t length)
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

/* The buffer ends where the frame does, so that a sanitizer sees one byte too many. */
START_TEST(random_frames_parse_back_at_any_alignment)
{
	uint64_t seed = 0x5eed;
	struct sample sample;

	for (size_t round = 0; round < 5000; round++) {
		const size_t offset = round % 16;

		draw(&sample, &seed);
		assert_checksums(&sample);

		uint8_t *buffer = malloc(offset + sample.length), *frame = buffer + offset;

		/* The payload starts where the headers will be. */
		memcpy(frame, sample.payload, sample.payload_length);
		rdmamap_eth_build(&sample.headers, frame, sample.length, frame,
				  sample.payload_length);
		ck_assert(!memcmp(frame, sample.frame, sample.length));
		assert_parses_back(&sample, frame, sample.length);
		free(buffer);
	}
}
END_TEST

START_TEST(headers_alone_leave_the_rest_of_the_buffer)
{
	uint64_t seed = 2;
	struct sample sample;
	uint8_t buffer[RDMAMAP_ETH_MAX_HEADERS + 2];

	for (size_t round = 0; round < 500; round++) {
		draw(&sample, &seed);

		const size_t size = sample.length - sample.payload_length;

		memset(buffer, 0xa5, sizeof(buffer));
		ck_assert_int_eq(rdmamap_eth_write_headers(&sample.headers, buffer + 1, size,
							   sample.payload, sample.payload_length),
				 size);
		ck_assert(!memcmp(buffer + 1, sample.frame, size));
		ck_assert(buffer[0] == 0xa5 && buffer[size + 1] == 0xa5);
	}
}
END_TEST

START_TEST(every_truncation_is_refused_and_padding_is_not)
{
	uint64_t seed = 3;
	struct rdmamap_eth_datagram got;
	struct sample sample;

	for (size_t round = 0; round < 40; round++) {
		draw(&sample, &seed);
		for (size_t length = 1; length < sample.length; length++) {
			uint8_t *cut = memcpy(malloc(length), sample.frame, length);

			ck_assert(rdmamap_eth_parse(cut, length, 0, &got) == -EBADMSG &&
				  !strcmp(got.fault, "truncated") && !got.payload);
			free(cut);
		}
		memset(sample.frame + sample.length, 0x77, MAX_FRAME - sample.length);
		assert_parses_back(&sample, sample.frame, MAX_FRAME);
	}
	ck_assert_int_eq(rdmamap_eth_parse(NULL, 0, 0, &got), -EBADMSG);
}
END_TEST

START_TEST(every_flipped_bit_under_a_checksum_is_noticed)
{
	struct rdmamap_eth_datagram got;
	struct sample sample;

	plain(&sample, _i ? AF_INET6 : AF_INET);
	/* No checksum covers the first 8 bytes of an IPv6 header. */
	for (size_t bit = 8 * (_i ? 14 + 8 : 14); bit < 8 * sample.length; bit++) {
		sample.frame[bit / 8] ^= 1 << bit % 8;
		ck_assert_int_eq(rdmamap_eth_parse(sample.frame, sample.length, 0, &got), -EBADMSG);
		sample.frame[bit / 8] ^= 1 << bit % 8;
	}
}
END_TEST

static void repair_ipv4_checksum(uint8_t *ip, size_t size)
{
	ip[10] = ip[11] = 0;

	const uint32_t checksum = ~reference_sum(0, ip, size);

	ip[10] = (uint8_t)(checksum >> 8);
	ip[11] = (uint8_t)checksum;
}

static const struct {
	int32_t family;
	uint32_t offset;
	uint8_t value;
	int err;
	const char *fault;
} faults[] = {
	{ AF_INET, 13, 0x06, -EPROTONOSUPPORT, "not-ip" },
	{ AF_INET, 14, 0x65, -EBADMSG, "ip-version" },
	{ AF_INET, 14, 0x44, -EBADMSG, "ip-length" },
	{ AF_INET, 14, 0x4f, -EBADMSG, "ip-length" },
	{ AF_INET, 17, 19, -EBADMSG, "ip-length" },
	{ AF_INET, 17, 27, -EBADMSG, "udp-length" },
	{ AF_INET, 17, 34, -EBADMSG, "truncated" },
	{ AF_INET, 20, 0x20, -EPROTONOSUPPORT, "fragment" },
	{ AF_INET, 21, 1, -EPROTONOSUPPORT, "fragment" },
	{ AF_INET, 23, IPPROTO_TCP, -EPROTONOSUPPORT, "not-udp" },
	{ AF_INET, 24, 0, -EBADMSG, "ip-checksum" },
	{ AF_INET, 39, 12, -EBADMSG, "udp-length" },
	{ AF_INET, 39, 14, -EBADMSG, "udp-length" },
	{ AF_INET, 42, 'j', -EBADMSG, "udp-checksum" },
	{ AF_INET6, 14, 0x40, -EBADMSG, "ip-version" },
	{ AF_INET6, 19, 14, -EBADMSG, "truncated" },
	{ AF_INET6, 19, 0, -EBADMSG, "udp-length" },
	{ AF_INET6, 20, IPPROTO_FRAGMENT, -EPROTONOSUPPORT, "fragment" },
	{ AF_INET6, 20, IPPROTO_ROUTING, -EPROTONOSUPPORT, "not-udp" },
	{ AF_INET6, 20, IPPROTO_HOPOPTS, -EBADMSG, "ip-length" },
	{ AF_INET6, 62, 'j', -EBADMSG, "udp-checksum" },
};

START_TEST(each_fault_has_its_word)
{
	struct rdmamap_eth_datagram got;
	struct sample sample;

	plain(&sample, faults[_i].family);
	sample.frame[faults[_i].offset] = faults[_i].value;
	if (faults[_i].family == AF_INET && strcmp(faults[_i].fault, "ip-checksum") != 0)
		repair_ipv4_checksum(sample.frame + 14, 20);
	ck_assert_int_eq(rdmamap_eth_parse(sample.frame, sample.length, 0, &got), faults[_i].err);
	ck_assert_str_eq(got.fault, faults[_i].fault);
}
END_TEST

static void insert(struct sample *sample, size_t offset, const uint8_t *bytes, size_t length)
{
	memmove(sample->frame + offset + length, sample->frame + offset, sample->length - offset);
	memcpy(sample->frame + offset, bytes, length);
	sample->length += length;
}

START_TEST(ip_options_are_skipped)
{
	struct sample sample;

	plain(&sample, AF_INET);
	sample.udp.hop_limit = 64;
	insert(&sample, 34, (const uint8_t[]){ 0x94, 4, 0, 0 }, 4);
	sample.frame[14]++;
	sample.frame[17] += 4;
	repair_ipv4_checksum(sample.frame + 14, 24);
	assert_parses_back(&sample, sample.frame, sample.length);

	plain(&sample, AF_INET6);
	sample.udp.hop_limit = 64;
	insert(&sample, 54, (const uint8_t[]){ IPPROTO_UDP, 0, 1, 4, 0, 0, 0, 0 }, 8);
	sample.frame[19] += 8;
	sample.frame[20] = IPPROTO_DSTOPTS;
	assert_parses_back(&sample, sample.frame, sample.length);
}
END_TEST

START_TEST(a_ninth_tag_is_refused)
{
	struct rdmamap_eth_datagram got;
	struct sample sample;

	plain(&sample, AF_INET);
	for (size_t i = 0; i <= RDMAMAP_MAX_VLANS; i++)
		insert(&sample, 12, (const uint8_t[]){ 0x81, 0, 0, 7 }, 4);
	ck_assert_int_eq(rdmamap_eth_parse(sample.frame, sample.length, 0, &got), -EPROTONOSUPPORT);
	ck_assert_str_eq(got.fault, "too-many-tags");
}
END_TEST

START_TEST(only_ipv4_may_lack_a_udp_checksum)
{
	struct rdmamap_eth_datagram got;
	struct sample sample;

	plain(&sample, AF_INET);
	sample.udp.flags = RDMAMAP_ETH_NO_UDP_CHECKSUM;
	build(&sample);
	ck_assert(!sample.frame[40] && !sample.frame[41]);
	ck_assert_int_eq(rdmamap_eth_parse(sample.frame, sample.length, 0, &got), 0);
	ck_assert(!got.checksum_verified);

	plain(&sample, AF_INET6);
	sample.frame[60] = sample.frame[61] = 0;
	ck_assert_int_eq(rdmamap_eth_parse(sample.frame, sample.length, 0, &got), -EBADMSG);
	ck_assert_int_eq(
		rdmamap_eth_parse(sample.frame, sample.length, RDMAMAP_ETH_NO_UDP_CHECKSUM, &got),
		0);
	ck_assert(!got.checksum_verified);
	ck_assert_int_eq(rdmamap_eth_parse(sample.frame, sample.length, 2, &got), -EINVAL);
}
END_TEST

START_TEST(a_refused_build_writes_nothing)
{
	const struct rdmamap_eth_template unprepared = { 0 };
	const uint8_t zeros[200] = { 0 };
	uint8_t frame[200] = { 0 };
	struct rdmamap_why why;
	struct sample s;

	plain(&s, AF_INET);
	ck_assert_int_eq(rdmamap_eth_build(&s.headers, frame, 200, s.payload, 101), -EMSGSIZE);
	ck_assert_int_eq(rdmamap_eth_build(&s.headers, frame, 200, s.payload, SIZE_MAX), -EMSGSIZE);
	ck_assert_int_eq(rdmamap_eth_build(&s.headers, frame, 46, s.payload, 5), -ENOBUFS);
	ck_assert_int_eq(rdmamap_eth_write_headers(&s.headers, frame, 41, s.payload, 5), -ENOBUFS);
	ck_assert_int_eq(rdmamap_eth_write_headers(&s.headers, frame, 42, s.payload, 101),
			 -EMSGSIZE);
	ck_assert_int_eq(rdmamap_eth_build(&unprepared, frame, 200, NULL, 0), -EMSGSIZE);
	ck_assert_mem_eq(frame, zeros, sizeof(frame));
	ck_assert_int_eq(rdmamap_eth_build(&s.headers, frame, 142, s.payload, 100), 142);
	ck_assert_int_eq(rdmamap_eth_check_payload(&s.path, RDMAMAP_ETH_RAW_FRAME, 101, &why),
			 -EMSGSIZE);
	ck_assert_ptr_nonnull(strstr(why.message, "101 bytes is over the 100"));
}
END_TEST

START_TEST(the_length_fields_bound_a_path_without_a_limit)
{
	static uint8_t frame[RDMAMAP_ETH_MAX_HEADERS + UINT16_MAX];
	const size_t most = _i ? 65527 : 65507;
	struct rdmamap_eth_datagram got;
	struct sample s;

	plain(&s, _i ? AF_INET6 : AF_INET);
	s.path.max_frame_payload = INT32_MAX;
	build(&s);
	memset(frame, 0xff, sizeof(frame));
	ck_assert_int_eq(rdmamap_eth_build(&s.headers, frame, sizeof(frame), frame, most + 1),
			 -EMSGSIZE);
	ck_assert_int_gt(rdmamap_eth_build(&s.headers, frame, sizeof(frame), frame, most), 0);
	ck_assert_int_eq(rdmamap_eth_parse(frame, sizeof(frame), 0, &got), 0);
	ck_assert_uint_eq(got.payload_length, most);
}
END_TEST

#define assert_refused(family, change, code, words)                                             \
	do {                                                                                    \
		plain(&s, family);                                                              \
		(change);                                                                       \
		ck_assert_int_eq(rdmamap_eth_prepare(&s.headers, &s.path, &s.udp, &why), code); \
		ck_assert_msg(strstr(why.message, words), "%s", why.message);                   \
	} while (0)

START_TEST(bad_settings_are_named)
{
	struct rdmamap_why why;
	struct sample s;

	assert_refused(AF_INET, s.path.family = AF_UNIX, -EINVAL, "family is 1");
	assert_refused(AF_INET, s.path.cast = 0, -EDESTADDRREQ, "no destination");
	assert_refused(AF_INET, s.path.max_frame_payload = -1, -EMEDIUMTYPE, "no Ethernet frame");
	assert_refused(AF_INET, s.path.tag_count = 9, -EINVAL, "9 tags");
	assert_refused(AF_INET, s.path.tag_count = 1, -EINVAL, "protocol 0x0000");
	assert_refused(AF_INET,
		       (s.path.tag_count = 1, s.path.tags[0].protocol = RDMAMAP_ETH_8021Q,
			s.path.tags[0].id = 4095),
		       -EINVAL, "id 4095");
	assert_refused(AF_INET, s.udp.destination_port = 0, -EINVAL, "port 0");
	assert_refused(AF_INET, s.udp.hop_limit = 256, -EINVAL, "hop_limit is 256");
	assert_refused(AF_INET, s.udp.flow_label = 1, -EINVAL, "IPv4 has none");
	assert_refused(AF_INET, s.udp.flags = 2, -EINVAL, "flags 0x2");
	assert_refused(AF_INET6, s.udp.flags = RDMAMAP_ETH_NO_UDP_CHECKSUM, -EINVAL, "IPv6");
}
END_TEST

START_TEST(structs_of_other_releases_work)
{
	struct {
		struct rdmamap_eth_udp udp;
		uint32_t newer;
	} grown = { .udp.destination_port = 1 };
	struct rdmamap_eth_datagram got = { .family = -7 };
	struct sample s;

	plain(&s, AF_INET);
	for (; grown.newer < 2; grown.newer++)
		ck_assert_int_eq(rdmamap_eth_prepare_sized(&s.headers, &s.path, sizeof(s.path),
							   &grown.udp, sizeof(grown), NULL, 0),
				 grown.newer ? -E2BIG : 0);
	ck_assert_int_eq(rdmamap_eth_parse_sized(s.frame, s.length, 0, &got,
						 offsetof(struct rdmamap_eth_datagram, family)),
			 0);
	ck_assert(got.payload_length == 5 && got.family == -7);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, random_frames_parse_back_at_any_alignment);
	tcase_add_test(tests, headers_alone_leave_the_rest_of_the_buffer);
	tcase_add_test(tests, every_truncation_is_refused_and_padding_is_not);
	tcase_add_loop_test(tests, every_flipped_bit_under_a_checksum_is_noticed, 0, 2);
	tcase_add_loop_test(tests, each_fault_has_its_word, 0, ARRAY_SIZE(faults));
	tcase_add_test(tests, ip_options_are_skipped);
	tcase_add_test(tests, a_ninth_tag_is_refused);
	tcase_add_test(tests, only_ipv4_may_lack_a_udp_checksum);
	tcase_add_test(tests, a_refused_build_writes_nothing);
	tcase_add_loop_test(tests, the_length_fields_bound_a_path_without_a_limit, 0, 2);
	tcase_add_test(tests, bad_settings_are_named);
	tcase_add_test(tests, structs_of_other_releases_work);
}
