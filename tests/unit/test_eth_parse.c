/* SPDX-License-Identifier: BSD-2-Clause */
/* Tests the parser with frames that the builder would never make. */
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "eth_sample.h"
#include "unit.h"
#include "util/array.h"

const char unit_name[] = "eth_parse";

START_TEST(every_truncation_is_refused_and_padding_is_not)
{
	uint64_t seed = 3;
	struct rdmamap_eth_datagram got;
	struct sample sample;

	for (size_t round = 0; round < 40; round++) {
		sample_draw(&sample, &seed);
		for (size_t length = 1; length < sample.length; length++) {
			uint8_t *cut = memcpy(malloc(length), sample.frame, length);

			ck_assert(rdmamap_eth_parse(cut, length, 0, &got) == -EBADMSG &&
				  !strcmp(got.fault, "truncated") && !got.payload);
			free(cut);
		}
		memset(sample.frame + sample.length, 0x77, MAX_FRAME - sample.length);
		sample_assert_parses_back(&sample, sample.frame, MAX_FRAME);
	}
	ck_assert_int_eq(rdmamap_eth_parse(NULL, 0, 0, &got), -EBADMSG);
}
END_TEST

START_TEST(every_flipped_bit_under_a_checksum_is_noticed)
{
	struct rdmamap_eth_datagram got;
	struct sample sample;

	sample_plain(&sample, _i ? AF_INET6 : AF_INET);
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

	const uint32_t checksum = ~sample_sum(0, ip, size);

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

	sample_plain(&sample, faults[_i].family);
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

	sample_plain(&sample, AF_INET);
	sample.udp.hop_limit = 64;
	insert(&sample, 34, (const uint8_t[]){ 0x94, 4, 0, 0 }, 4);
	sample.frame[14]++;
	sample.frame[17] += 4;
	repair_ipv4_checksum(sample.frame + 14, 24);
	sample_assert_parses_back(&sample, sample.frame, sample.length);

	sample_plain(&sample, AF_INET6);
	sample.udp.hop_limit = 64;
	insert(&sample, 54, (const uint8_t[]){ IPPROTO_UDP, 0, 1, 4, 0, 0, 0, 0 }, 8);
	sample.frame[19] += 8;
	sample.frame[20] = IPPROTO_DSTOPTS;
	sample_assert_parses_back(&sample, sample.frame, sample.length);
}
END_TEST

START_TEST(a_ninth_tag_is_refused)
{
	struct rdmamap_eth_datagram got;
	struct sample sample;

	sample_plain(&sample, AF_INET);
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

	sample_plain(&sample, AF_INET);
	sample.udp.flags = RDMAMAP_ETH_NO_UDP_CHECKSUM;
	sample_build(&sample);
	ck_assert(!sample.frame[40] && !sample.frame[41]);
	ck_assert_int_eq(rdmamap_eth_parse(sample.frame, sample.length, 0, &got), 0);
	ck_assert(!got.checksum_verified);

	sample_plain(&sample, AF_INET6);
	sample.frame[60] = sample.frame[61] = 0;
	ck_assert_int_eq(rdmamap_eth_parse(sample.frame, sample.length, 0, &got), -EBADMSG);
	ck_assert_int_eq(
		rdmamap_eth_parse(sample.frame, sample.length, RDMAMAP_ETH_NO_UDP_CHECKSUM, &got),
		0);
	ck_assert(!got.checksum_verified);
	ck_assert_int_eq(rdmamap_eth_parse(sample.frame, sample.length, 2, &got), -EINVAL);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, every_truncation_is_refused_and_padding_is_not);
	tcase_add_loop_test(tests, every_flipped_bit_under_a_checksum_is_noticed, 0, 2);
	tcase_add_loop_test(tests, each_fault_has_its_word, 0, ARRAY_SIZE(faults));
	tcase_add_test(tests, ip_options_are_skipped);
	tcase_add_test(tests, a_ninth_tag_is_refused);
	tcase_add_test(tests, only_ipv4_may_lack_a_udp_checksum);
}
