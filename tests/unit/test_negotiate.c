/* SPDX-License-Identifier: BSD-2-Clause */
/* Tests the negotiation of connection parameters, and the limits on private data. */
#include <errno.h>
#include <rdmamap/conn.h>

#include "unit.h"

const char unit_name[] = "negotiate";

/* The two limits differ, so that using one for both shows. */
static const struct rdmamap_answer roce = { .transport = RDMAMAP_TRANSPORT_ROCE,
					    .max_qp_rd_atom = 16,
					    .max_qp_init_rd_atom = 128 };

static struct rdmamap_wish depths(uint32_t responder, uint32_t initiator)
{
	struct rdmamap_wish wish;

	rdmamap_wish_init(&wish);
	wish.responder_resources = responder;
	wish.initiator_depth = initiator;
	return wish;
}

START_TEST(each_depth_is_the_least_of_three)
{
	static const struct {
		uint32_t wish[2];
		uint8_t asked[2];
		uint8_t agreed[2];
	} cases[] = {
		{ { 4, 2 }, { 8, 8 }, { 4, 2 } },
		{ { 8, 8 }, { 3, 5 }, { 3, 5 } },
		{ { 200, 200 }, { 200, 200 }, { 16, 128 } },
		{ { 256, 512 }, { 255, 255 }, { 16, 128 } },
		{ { 0, 7 }, { 7, 0 }, { 0, 0 } },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		const struct rdmamap_wish wish = depths(cases[i].wish[0], cases[i].wish[1]);
		const struct rdma_conn_param asked = { .responder_resources = cases[i].asked[0],
						       .initiator_depth = cases[i].asked[1] };
		struct rdma_conn_param agreed;

		ck_assert_int_eq(rdmamap_negotiate(&roce, &asked, &wish, &agreed, NULL), 0);
		ck_assert_int_eq(agreed.responder_resources, cases[i].agreed[0]);
		ck_assert_int_eq(agreed.initiator_depth, cases[i].agreed[1]);
	}
}
END_TEST

static void assert_least(uint32_t got, uint32_t wish, uint32_t asked, uint32_t limit)
{
	ck_assert(got <= wish && got <= asked && got <= limit);
	ck_assert(got == wish || got == asked || got == limit);
}

START_TEST(random_depths_are_clamped_and_never_refused)
{
	uint64_t seed = 4;

	for (int i = 0; i < 20000; i++) {
		const struct rdmamap_answer device = {
			.transport = RDMAMAP_TRANSPORT_IWARP,
			.max_qp_rd_atom = (int32_t)(unit_random(&seed) % 400),
			.max_qp_init_rd_atom = (int32_t)(unit_random(&seed) % 400),
		};
		const struct rdma_conn_param asked = {
			.responder_resources = (uint8_t)unit_random(&seed),
			.initiator_depth = (uint8_t)unit_random(&seed),
		};
		const uint32_t responder = unit_random(&seed) % 600;
		const struct rdmamap_wish wish = depths(responder, unit_random(&seed) % 600);
		struct rdma_conn_param agreed;

		ck_assert_int_eq(rdmamap_negotiate(&device, &asked, &wish, &agreed, NULL), 0);
		assert_least(agreed.responder_resources, wish.responder_resources,
			     asked.responder_resources, (uint32_t)device.max_qp_rd_atom);
		assert_least(agreed.initiator_depth, wish.initiator_depth, asked.initiator_depth,
			     (uint32_t)device.max_qp_init_rd_atom);
	}
}
END_TEST

START_TEST(a_connect_offers_the_devices_limits_by_default)
{
	struct rdma_conn_param offered;

	ck_assert_int_eq(rdmamap_negotiate(&roce, NULL, NULL, &offered, NULL), 0);
	ck_assert_int_eq(offered.responder_resources, 16);
	ck_assert_int_eq(offered.initiator_depth, 128);
	ck_assert_ptr_null(offered.private_data);
}
END_TEST

START_TEST(the_rest_is_carried_through)
{
	struct rdmamap_wish wish = depths(1, 1);
	struct rdma_conn_param agreed;

	wish.flow_control = 0;
	wish.retry_count = 3;
	wish.rnr_retry_count = 256;
	wish.private_data = "hello";
	wish.private_data_len = 5;
	ck_assert_int_eq(rdmamap_negotiate(&roce, NULL, &wish, &agreed, NULL), 0);
	ck_assert_int_eq(agreed.flow_control, 0);
	ck_assert_int_eq(agreed.retry_count, 3);
	ck_assert_int_eq(agreed.rnr_retry_count, 7);
	ck_assert_ptr_eq(agreed.private_data, wish.private_data);
	ck_assert_int_eq(agreed.private_data_len, 5);
}
END_TEST

static void assert_limit(int32_t transport, const struct rdma_conn_param *asked, size_t limit,
			 const char *words)
{
	static const char data[300];
	struct rdmamap_answer device = roce;
	struct rdmamap_wish wish = depths(1, 1);
	struct rdma_conn_param agreed;
	struct rdmamap_why why;

	device.transport = transport;
	wish.private_data = data;
	wish.private_data_len = limit;
	ck_assert_int_eq(rdmamap_negotiate(&device, asked, &wish, &agreed, &why), 0);
	ck_assert_int_eq(agreed.private_data_len, limit);
	wish.private_data_len++;
	ck_assert_int_eq(rdmamap_negotiate(&device, asked, &wish, &agreed, &why), -EMSGSIZE);
	ck_assert_str_eq(why.reason, "private-data-too-long");
	ck_assert_msg(strstr(why.message, words), "%s", why.message);
}

START_TEST(private_data_has_a_limit_for_each_transport_and_step)
{
	const struct rdma_conn_param asked = { 0 };

	assert_limit(RDMAMAP_TRANSPORT_IB, NULL, 56, "57 bytes, and a connect request");
	assert_limit(RDMAMAP_TRANSPORT_ROCE, &asked, 196, "at most 196");
	assert_limit(RDMAMAP_TRANSPORT_IWARP, &asked, 251, "252 bytes, and an accept on iWARP");
	ck_assert_int_eq(rdmamap_private_data_limit(RDMAMAP_TRANSPORT_IB, RDMAMAP_STEP_REJECT),
			 148);
	ck_assert_int_eq(rdmamap_private_data_limit(RDMAMAP_TRANSPORT_IB, 0), -EINVAL);
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
	struct rdmamap_answer device = roce;
	struct rdmamap_wish wish = depths(1, 1);
	struct rdma_conn_param agreed;
	struct rdmamap_why why;

	ck_assert_int_eq(rdmamap_negotiate(NULL, NULL, &wish, &agreed, NULL), -EINVAL);
	ck_assert_int_eq(rdmamap_connect(NULL, &wish, NULL, &why), -EINVAL);
	ck_assert_str_eq(why.reason, "no-queue-pair");
	wish.private_data_len = 1;
	ck_assert_int_eq(rdmamap_negotiate(&device, NULL, &wish, &agreed, NULL), -EINVAL);
	device.transport = RDMAMAP_TRANSPORT_OTHER;
	ck_assert_int_eq(rdmamap_negotiate(&device, NULL, NULL, &agreed, &why), -EINVAL);
	ck_assert_str_eq(why.reason, "bad-transport");
	device.max_qp_rd_atom = -1;
	ck_assert_int_eq(rdmamap_negotiate(&device, NULL, NULL, &agreed, NULL), -ENODATA);
}
END_TEST

START_TEST(a_later_releases_wish_works_unless_it_sets_a_new_member)
{
	struct {
		struct rdmamap_wish known;
		uint64_t added;
	} wish = { depths(2, 3), 0 };
	struct rdma_conn_param agreed;

	ck_assert_int_eq(rdmamap_negotiate_sized(&roce, sizeof(roce), NULL, &wish.known,
						 sizeof(wish), &agreed, NULL, 0),
			 0);
	ck_assert_int_eq(agreed.initiator_depth, 3);
	wish.added = 1;
	ck_assert_int_eq(rdmamap_negotiate_sized(&roce, sizeof(roce), NULL, &wish.known,
						 sizeof(wish), &agreed, NULL, 0),
			 -E2BIG);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, each_depth_is_the_least_of_three);
	tcase_add_test(tests, random_depths_are_clamped_and_never_refused);
	tcase_add_test(tests, a_connect_offers_the_devices_limits_by_default);
	tcase_add_test(tests, the_rest_is_carried_through);
	tcase_add_test(tests, private_data_has_a_limit_for_each_transport_and_step);
	tcase_add_test(tests, bad_arguments_are_refused);
	tcase_add_test(tests, a_later_releases_wish_works_unless_it_sets_a_new_member);
}
