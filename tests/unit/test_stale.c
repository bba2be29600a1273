/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Checks what the daemon reads again and when, on synthetic hosts with hardware that the lab lacks.
 */

#include "host/recording.h"
#include "kernel/verbs.h"
#include "mapd/monitor.h"
#include "scan/scan.h"
#include "unit.h"
#include "util/clock.h"

const char unit_name[] = "stale";

static struct host host;
static struct scanner *scanner;
static struct ibv_context open_context; /* only its address is used */

static void load(const char *path)
{
	struct error error;

	ck_assert_msg(recording_load(&host, path, &error) == 0, "%s", error.text);
	scanner = scanner_new(NULL);
	ARRAY_FOR_EACH(device, host.devices)
		ck_assert_int_eq(ARRAY_APPEND(scanner->devices,
					      { .index = device->index, .verbs = &open_context }),
				 0);
}

static void unload(void)
{
	scanner->devices.count = 0;
	scanner_free(scanner);
	host_free(&host);
}

/* Lists the stale devices, with a star if their P_Keys are stale too, and clears the flags. */
static const char *take_stale(void)
{
	static struct buffer names;

	buffer_clear(&names);
	for (size_t i = 0; i < host.devices.count; i++) {
		struct scan_device *state = &scanner->devices.items[i];

		if (state->stale)
			buffer_printf(buffer_next_item(&names, " "), "%s%s",
				      host.devices.items[i].name, state->stale_pkeys ? "*" : "");
		state->stale = state->stale_pkeys = false;
	}
	return buffer_text(&names);
}

static const char *reached_by(const char *netdev)
{
	struct ifindex_set changed = { 0 };

	ifindex_set_add(&changed, host_find_link_by_name(&host, netdev)->ifindex);
	ck_assert_int_eq(reach_mark_devices(scanner, &host, &changed), 0);
	return take_stale();
}

static const char *marked(enum scan_devices which)
{
	scanner_mark_devices(scanner, &host, which);
	return take_stale();
}

static const struct {
	const char *host;
	const char *netdev;
	const char *devices;
} reaches[] = {
	{ "tests/hosts/ipoib.json", "fast0.8002", "mlx4_0" },
	{ "tests/hosts/ipoib.json", "lo", "" },
	{ "tests/hosts/bond-across-cards.json", "bond0", "mlx5_0 mlx5_1" },
	{ "tests/hosts/mlx5-lag.json", "ens1f1", "mlx5_bond_0" },
	{ "tests/hosts/mlx5-lag.json", "bond0.20", "mlx5_bond_0" },
	{ "tests/hosts/mlx5-pod.json", "net1", "mlx5_0" },
	{ "tests/hosts/mlx5-pod.json", "eth0", "" },
	{ "tests/hosts/iwarp.json", "ens4f4", "cxgb4_0" },
	{ "tests/hosts/iwarp.json", "lo", "" },

};

START_TEST(test_a_netdev_reaches_the_devices_below_it)
{
	load(reaches[_i].host);
	ck_assert_str_eq(reached_by(reaches[_i].netdev), reaches[_i].devices);
	unload();
}

START_TEST(test_infiniband_is_read_on_the_slow_timer_without_its_pkeys)
{
	load("tests/hosts/ipoib.json");
	ck_assert_str_eq(marked(SCAN_DEVICES_POLLED), "");
	ck_assert_str_eq(marked(SCAN_DEVICES_SILENT), "mlx4_0");
	unload();
}

START_TEST(test_only_a_device_without_events_is_polled)
{
	load("tests/hosts/bond-across-cards.json");
	ck_assert_str_eq(marked(SCAN_DEVICES_SILENT), "");
	scanner->devices.items[0].verbs = NULL;
	ck_assert_str_eq(marked(SCAN_DEVICES_POLLED), "mlx5_0");
	ck_assert_str_eq(marked(SCAN_DEVICES_SILENT), "mlx5_0*");
	scanner->devices.items[0].excluded = true;
	ck_assert_str_eq(marked(SCAN_DEVICES_POLLED), "");
	ck_assert_str_eq(marked(SCAN_DEVICES_SILENT), "mlx5_0");
	unload();
}

/* This needs no real context, because libibverbs must not be called. */
START_TEST(test_port_257_is_not_port_1)
{
	struct ibv_port_attr attributes;

	ck_assert_int_eq(verbs_query_port(NULL, 257, &attributes), -ERANGE);
}

#define COST (30 * MILLISECOND)

/* Simulates a rebuild during which events of @kinds arrive. Returns the time at which it ends. */
static int64_t rebuild(struct pace *pace, uint32_t kinds, int64_t now)
{
	pace_begin_rebuild(pace);
	pace_note_events(pace, kinds, now + COST);
	pace_end_rebuild(pace, COST, now + COST);
	return now + COST;
}

START_TEST(test_a_storm_of_one_kind_delays_no_other)
{
	const uint32_t storm = EVENT_BIT(_i);
	struct pace pace = { 0 };
	int64_t now = SECOND;

	ck_assert_int_eq(pace_due(&pace), PACE_NEVER);
	for (int32_t i = 0; i < 20; i++)
		now = rebuild(&pace, storm, now);
	pace_note_events(&pace, storm, now + 2 * SECOND);
	ck_assert_int_eq(pace_due(&pace), now + 40 * COST);
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++) {
		if (EVENT_BIT(kind) == storm)
			continue;
		pace_note_events(&pace, EVENT_BIT(kind), now);
		ck_assert_int_le(pace_due(&pace), now);
		now = rebuild(&pace, storm, now);
		ck_assert_int_eq(pace_due(&pace), now + 50 * MILLISECOND);
	}
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, test_a_netdev_reaches_the_devices_below_it, 0,
			    ARRAY_SIZE(reaches));
	tcase_add_test(tests, test_infiniband_is_read_on_the_slow_timer_without_its_pkeys);
	tcase_add_test(tests, test_only_a_device_without_events_is_polled);
	tcase_add_test(tests, test_port_257_is_not_port_1);
	tcase_add_loop_test(tests, test_a_storm_of_one_kind_delays_no_other, 0, EVENT_KINDS);
}
