/* SPDX-License-Identifier: BSD-2-Clause */
/* Tests the counts of `rdma-mapctl mcast recv`, with losses that the lab's fabric does not have. */
#include "probe/mcast.h"
#include "unit.h"

const char unit_name[] = "eth_counts";

static struct mcast_counts counts;

static void arrive(uint64_t run, uint32_t sequence, uint32_t count, size_t length)
{
	const struct mcast_header header = { run, sequence, count, { AF_INET, { 10, 0, 0, 1 } } };
	uint8_t message[MCAST_HEADER_SIZE];

	mcast_header_write(&header, message);
	ck_assert_int_eq(mcast_counts_add(&counts, message, length), 0);
}

static void assert_and_clear(int64_t sent, int64_t received, int64_t lost, int64_t foreign)
{
	ck_assert_int_eq(counts.sent, sent);
	ck_assert_int_eq(counts.received, received);
	ck_assert_int_eq(mcast_counts_lost(&counts, 0), lost);
	ck_assert_int_eq(counts.foreign, foreign);
	mcast_counts_free(&counts);
	memset(&counts, 0, sizeof(counts));
}

START_TEST(a_duplicate_does_not_hide_a_loss)
{
	arrive(1, 2, 5, MCAST_HEADER_SIZE);
	arrive(1, 1, 5, MCAST_HEADER_SIZE);
	arrive(1, 2, 5, MCAST_HEADER_SIZE);
	arrive(2, 2, 3, MCAST_HEADER_SIZE);
	ck_assert_int_eq(counts.duplicates, 1);
	ck_assert_uint_eq(counts.sender_count, 2);
	ck_assert(counts.senders[0].received == 2 &&
		  counts.senders[0].first.address.family == AF_INET);
	ck_assert_int_eq(mcast_counts_lost(&counts, 100), 97);
	assert_and_clear(8, 3, 5, 0);
}
END_TEST

START_TEST(what_is_not_ours_is_foreign)
{
	const uint8_t zeros[100] = { 0 };

	arrive(1, 0, 1, MCAST_HEADER_SIZE - 1);
	arrive(1, 1, 1, MCAST_HEADER_SIZE);
	arrive(1, 0, MCAST_MAX_COUNT + 1, MCAST_HEADER_SIZE);
	ck_assert_int_eq(mcast_counts_add(&counts, zeros, sizeof(zeros)), 0);
	assert_and_clear(0, 4, 0, 4);
}
END_TEST

START_TEST(senders_are_bounded_and_keep_their_count)
{
	arrive(0, 0, 1, MCAST_HEADER_SIZE);
	arrive(0, 999, 1000, MCAST_HEADER_SIZE);
	assert_and_clear(1001, 2, 999, 0);
	for (uint64_t run = 0; run <= MCAST_MAX_SENDERS; run++)
		arrive(run, 0, 1, MCAST_HEADER_SIZE);
	assert_and_clear(MCAST_MAX_SENDERS, MCAST_MAX_SENDERS + 1, 0, 1);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, a_duplicate_does_not_hide_a_loss);
	tcase_add_test(tests, what_is_not_ours_is_foreign);
	tcase_add_test(tests, senders_are_bounded_and_keep_their_count);
}
