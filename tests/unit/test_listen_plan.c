/* SPDX-License-Identifier: BSD-2-Clause */
/* Tests which listens are planned for a map, and which worker's selector matches a request. */
#include <stdlib.h>

#include "listen/plan.h"
#include "listen/selector.h"
#include "unit.h"
#include "util/buffer.h"

const char unit_name[] = "listen plan";

static struct map_copy copy;
static answer_list answers;

static void publish(void)
{
	ck_assert_int_eq(map_copy_fill(&copy, &answers), 0);
}

static void forget_map(void)
{
	map_copy_free(&copy);
	free(answers.items);
	answers = (answer_list){ 0 };
}

static struct plan_target target(const char *address, int32_t scope)
{
	struct plan_target made = { .scope = scope };

	ck_assert(!address || ip_parse(&made.address, address));
	return made;
}

/* Device N is on netdev N. */
static void add(const char *address, int32_t transport, int32_t device, int32_t state)
{
	const struct ip_address ip = target(address, 0).address;
	struct rdmamap_answer answer = { .state = state,
					 .transport = transport,
					 .family = address ? ip.family : -1,
					 .ifindex = device,
					 .ibdev_index = device,
					 .port = 1 };

	memcpy(answer.address_bytes, ip.bytes, sizeof(ip.bytes));
	ck_assert_int_eq(ARRAY_APPEND(answers, answer), 0);
	publish();
}

static void add_roce(const char *address, int32_t device, int32_t state)
{
	add(address, RDMAMAP_TRANSPORT_ROCE, device, state);
}

/* A listen that cannot be made yet has a "?". Returns the first one's binding. */
static uint64_t assert_plan(const char *address, enum plan_mode mode, const char *expected)
{
	const struct plan_target wanted = target(address, 0);
	struct buffer text = { 0 };
	struct plan plan = { 0 };

	ck_assert_int_eq(plan_make(&plan, &copy, &wanted, mode), 0);
	ARRAY_FOR_EACH(item, plan.listens)
		buffer_printf(&text, "%s%s%s", text.length ? " " : "", PLAN_TEXT(&item->target, 7),
			      item->usable ? "" : "?");
	ck_assert_str_eq(buffer_text(&text), expected);

	const uint64_t binding = plan.listens.items ? plan.listens.items[0].binding : 0;

	free(plan.listens.items);
	buffer_free(&text);
	return binding;
}

START_TEST(without_iwarp_a_wildcard_is_enough)
{
	add_roce("10.0.0.1", 1, RDMAMAP_STATE_ACTIVE);
	add("10.0.1.1", RDMAMAP_TRANSPORT_IB, 2, RDMAMAP_STATE_ACTIVE);
	assert_plan(NULL, PLAN_FEWEST, "0.0.0.0:7 [::]:7");
	assert_plan("::", PLAN_FEWEST, "[::]:7");
	assert_plan(NULL, PLAN_EACH_ADDRESS, "10.0.0.1:7 10.0.1.1:7");
}
END_TEST

START_TEST(any_iwarp_port_means_a_listen_on_each_active_address)
{
	add(NULL, RDMAMAP_TRANSPORT_IWARP, 9, RDMAMAP_STATE_DOWN);
	add_roce("fe80::1", 2, RDMAMAP_STATE_ACTIVE);
	add_roce("fe80::1", 1, RDMAMAP_STATE_ACTIVE);
	add_roce("10.0.0.1", 1, RDMAMAP_STATE_ACTIVE);
	add_roce("10.0.0.1", 2, RDMAMAP_STATE_ACTIVE);
	add_roce("10.0.0.2", 3, RDMAMAP_STATE_DOWN);
	add("127.0.0.1", RDMAMAP_TRANSPORT_NONE, -1, RDMAMAP_STATE_UNUSABLE);
	assert_plan(NULL, PLAN_FEWEST, "10.0.0.1:7 [fe80::1%1]:7 [fe80::1%2]:7");
	assert_plan("0.0.0.0", PLAN_FEWEST, "10.0.0.1:7");
	assert_plan("fe80::1", PLAN_FEWEST, "[fe80::1%1]:7 [fe80::1%2]:7");
	assert_plan("10.0.0.2", PLAN_FEWEST, "10.0.0.2:7?");
	assert_plan("10.0.0.2", PLAN_AS_GIVEN, "10.0.0.2:7");
}
END_TEST

START_TEST(beside_iwarp_a_bond_gets_a_wildcard_unless_that_misses_a_vlan)
{
	add_roce("10.0.0.1", 1, RDMAMAP_STATE_ACTIVE);
	add_roce("10.0.0.1", 2, RDMAMAP_STATE_STANDBY);
	add("10.0.9.1", RDMAMAP_TRANSPORT_IWARP, 9, RDMAMAP_STATE_ACTIVE);

	struct rdmamap_answer *on_iwarp = &answers.items[2];

	answers.items[1].ifindex = 1;
	publish();
	assert_plan("0.0.0.0", PLAN_FEWEST, "0.0.0.0:7");
	assert_plan("::", PLAN_FEWEST, "");
	on_iwarp->netdev[0] = 'v';
	publish();
	assert_plan("0.0.0.0", PLAN_FEWEST, "10.0.0.1:7 10.0.9.1:7");
	on_iwarp->state = RDMAMAP_STATE_DOWN;
	publish();
	assert_plan("0.0.0.0", PLAN_FEWEST, "0.0.0.0:7");
}
END_TEST

START_TEST(without_a_map_the_kernel_decides)
{
	assert_plan(NULL, PLAN_FEWEST, "0.0.0.0:7 [::]:7");
	assert_plan("10.0.0.1", PLAN_FEWEST, "10.0.0.1:7");
	assert_plan(NULL, PLAN_EACH_ADDRESS, "");
}
END_TEST

START_TEST(the_binding_changes_with_a_failover_only)
{
	add_roce("10.0.0.1", 1, RDMAMAP_STATE_ACTIVE);

	const uint64_t before = assert_plan("10.0.0.1", PLAN_FEWEST, "10.0.0.1:7");

	add_roce("10.0.0.1", 2, RDMAMAP_STATE_STANDBY);
	ck_assert(assert_plan("10.0.0.1", PLAN_FEWEST, "10.0.0.1:7") == before);
	forget_map();
	add_roce("10.0.0.1", 2, RDMAMAP_STATE_ACTIVE);
	add_roce("10.0.0.1", 1, RDMAMAP_STATE_STANDBY);
	ck_assert(assert_plan("10.0.0.1", PLAN_FEWEST, "10.0.0.1:7") != before);
}
END_TEST

START_TEST(a_request_gets_the_answer_of_the_device_that_it_came_on)
{
	const struct ip_address local = target("10.0.0.1", 0).address;
	struct ucma_ends ends = { .ibdev_index = 2, .port = 1 };
	struct rdmamap_answer answer;

	add_roce("10.0.0.1", 1, RDMAMAP_STATE_ACTIVE);
	add_roce("10.0.0.1", 2, RDMAMAP_STATE_ACTIVE);
	ip_to_sockaddr(&local, 0, 7, &ends.local);
	ck_assert_int_eq(map_copy_answer(&copy, &ends, &answer), RDMAMAP_MAPPED_YES);
	ck_assert_int_eq(answer.ibdev_index, 2);
	copy.live = false;
	ends.ibdev_index = -1;
	ck_assert_int_eq(map_copy_answer(&copy, &ends, &answer), RDMAMAP_MAPPED_STALE);
	ck_assert_int_eq(answer.ibdev_index, 1);
	forget_map();
	ck_assert_int_eq(map_copy_answer(&copy, &ends, &answer), RDMAMAP_MAPPED_NO);
	ck_assert_str_eq(answer.address, "10.0.0.1");
	ck_assert(answer.gid_index == -1 && answer.carrier == -1 && !answer.ambiguous);
}
END_TEST

START_TEST(selectors_rank_from_one_address_down_to_the_rest)
{
	const struct ip_address local = target("10.0.0.1", 0).address;
	const struct wire_selector falling[] = {
		{ .subnet = local, .prefix_len = 32 },
		{ .netdev = "e0", .device = "r0" },
		{ .netdev = "e0" },
		{ .device = "r0", .device_port = 2 },
		{ .device = "r0", .subnet = local, .prefix_len = 8 },
		{ .device = "r0" },
		{ .subnet = local, .prefix_len = 31 },
		{ .subnet = local },
		{ 0 },
	};
	const struct rdmamap_answer ours = { .family = AF_INET,
					     .address_bytes = { 10, 0, 0, 1 },
					     .port = 2,
					     .device = "r0",
					     .netdev = "e0" };
	const struct rdmamap_answer other = { .family = AF_INET6, .port = 2, .device = "r00" };
	struct rdmamap_answer other_port = ours;

	for (size_t i = 0; i + 1 < ARRAY_SIZE(falling); i++) {
		ck_assert_uint_gt(wire_selector_rank(&falling[i]),
				  wire_selector_rank(&falling[i + 1]));
		ck_assert(wire_selector_matches(&falling[i], &ours));
		ck_assert(!wire_selector_matches(&falling[i], &other));
	}
	other_port.port = 1;
	ck_assert(!wire_selector_matches(&falling[3], &other_port));
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, forget_map);
	tcase_add_test(tests, without_iwarp_a_wildcard_is_enough);
	tcase_add_test(tests, any_iwarp_port_means_a_listen_on_each_active_address);
	tcase_add_test(tests, beside_iwarp_a_bond_gets_a_wildcard_unless_that_misses_a_vlan);
	tcase_add_test(tests, without_a_map_the_kernel_decides);
	tcase_add_test(tests, the_binding_changes_with_a_failover_only);
	tcase_add_test(tests, a_request_gets_the_answer_of_the_device_that_it_came_on);
	tcase_add_test(tests, selectors_rank_from_one_address_down_to_the_rest);
}
