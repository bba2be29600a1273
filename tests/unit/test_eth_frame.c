/* SPDX-License-Identifier: BSD-2-Clause */
/* Tests the frame builder, and that the parser reads back what it built. */
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "eth_sample.h"
#include "unit.h"

const char unit_name[] = "eth_frame";

static void assert_checksums(const struct sample *sample)
{
	const size_t udp_length = 8 + sample->payload_length;
	const uint8_t *udp = sample->frame + sample->length - udp_length;
	uint32_t sum = IPPROTO_UDP + (uint32_t)udp_length;

	sum = sample_sum(sum, sample->path.source_bytes, 16);
	sum = sample_sum(sum, sample->path.destination_bytes, 16);
	ck_assert_uint_eq(sample_sum(sum, udp, udp_length), 0xffff);
	ck_assert(udp[6] || udp[7]);
	if (sample->path.family == AF_INET)
		ck_assert_uint_eq(sample_sum(0, udp - 20, 20), 0xffff);
}

/* The buffer ends where the frame does, so that a sanitizer sees one byte too many. */
START_TEST(random_frames_parse_back_at_any_alignment)
{
	uint64_t seed = 0x5eed;
	struct sample sample;

	for (size_t round = 0; round < 5000; round++) {
		const size_t offset = round % 16;

		sample_draw(&sample, &seed);
		assert_checksums(&sample);

		uint8_t *buffer = malloc(offset + sample.length), *frame = buffer + offset;

		/* The payload starts where the headers will be. */
		memcpy(frame, sample.payload, sample.payload_length);
		rdmamap_eth_build(&sample.headers, frame, sample.length, frame,
				  sample.payload_length);
		ck_assert(!memcmp(frame, sample.frame, sample.length));
		sample_assert_parses_back(&sample, frame, sample.length);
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
		sample_draw(&sample, &seed);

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

START_TEST(a_refused_build_writes_nothing)
{
	const struct rdmamap_eth_template unprepared = { 0 };
	const uint8_t zeros[200] = { 0 };
	uint8_t frame[200] = { 0 };
	struct rdmamap_why why;
	struct sample s;

	sample_plain(&s, AF_INET);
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

	sample_plain(&s, _i ? AF_INET6 : AF_INET);
	s.path.max_frame_payload = INT32_MAX;
	sample_build(&s);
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
		sample_plain(&s, family);                                                       \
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

	sample_plain(&s, AF_INET);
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
	tcase_add_test(tests, a_refused_build_writes_nothing);
	tcase_add_loop_test(tests, the_length_fields_bound_a_path_without_a_limit, 0, 2);
	tcase_add_test(tests, bad_settings_are_named);
	tcase_add_test(tests, structs_of_other_releases_work);
}
