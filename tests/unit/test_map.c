/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks the properties that the map of every host must have, on random hosts. */
#include <stdlib.h>

#include "host/recording.h"
#include "query/changes.h"
#include "random_host.h"
#include "unit.h"

#define HOSTS 600

const char unit_name[] = "map";

/* The Check library records each assertion that passes, which is slow. */
#define REQUIRE(condition)                                             \
	do {                                                           \
		if (!(condition))                                      \
			ck_abort_msg("seed %u: %s", seed, #condition); \
	} while (0)

static uint32_t seed;

/* @check returns how many cases it saw, so that a property cannot hold for lack of them. */
static void for_each_host(size_t (*check)(const struct host *host, const struct snapshot *map))
{
	size_t seen = 0;

	for (seed = 0; seed < HOSTS; seed++) {
		struct host host = { 0 };

		random_host(&host, seed);

		struct snapshot map = map_of(&host);

		seen += check(&host, &map);
		snapshot_free(&map);
		host_free(&host);
	}
	ck_assert_uint_ge(seen, HOSTS);
}

static bool table_holds(const struct host_port *port, const struct rdmamap_answer *answer)
{
	const struct ip_address address = answer_address(answer);
	uint8_t gid[GID_BYTES];

	gid_from_ip(gid, &address);
	ARRAY_FOR_EACH(entry, port->gids)
		if (entry->index == answer->gid_index)
			return memcmp(entry->gid, gid, GID_BYTES) == 0 &&
			       entry->type == answer->gid_type &&
			       entry->ifindex == answer->ifindex &&
			       strcmp(entry->netdev, answer->netdev) == 0;
	return false;
}

static size_t check_active(const struct host *host, const struct snapshot *map)
{
	const struct lookup everything = { 0 };
	struct lookup_cursor cursor = lookup_start(map, &everything);
	size_t seen = 0;

	for (const struct rdmamap_answer *answer; (answer = lookup_next(&cursor)); seen++) {
		const struct host_port *port =
			host_find_port(host_find_device(host, answer->ibdev_index), answer->port);
		const struct host_link *link = host_find_link(host, answer->ifindex);
		const struct host_link *lower = host_find_link_by_name(host, answer->lower_netdev);

		REQUIRE(port->state == RDMAMAP_PORT_ACTIVE && link->up && link->carrier);
		REQUIRE(!lower || (lower->up && lower->carrier));
		REQUIRE(port->transport == RDMAMAP_TRANSPORT_ROCE ? table_holds(port, answer)
								  : port->ifindex == link->ifindex);
	}
	return seen;
}

START_TEST(an_active_answer_has_a_live_port_and_its_own_entry)
{
	for_each_host(check_active);
}

static size_t check_addresses(const struct host *host, const struct snapshot *map)
{
	ARRAY_FOR_EACH(address, host->addresses) {
		const struct lookup lookup = { .address = address->address,
					       .filter.flags =
						       RDMAMAP_ANY_STATE | RDMAMAP_UNMAPPED };
		struct lookup_cursor cursor = lookup_start(map, &lookup);
		int32_t worst = RDMAMAP_STATE_ACTIVE;
		bool elsewhere = false;
		bool listed = false;

		ARRAY_FOR_EACH(other, host->addresses)
			elsewhere |=
				other != address && ip_equal(&other->address, &address->address);
		for (const struct rdmamap_answer *answer; (answer = lookup_next(&cursor));) {
			const bool active = answer->state == RDMAMAP_STATE_ACTIVE;
			const bool this_one = answer->ifindex == address->ifindex;

			REQUIRE(answer->state >= worst && answer->ambiguous == elsewhere);
			REQUIRE(active == !answer->reason[0]);
			REQUIRE(!(active && this_one && address->tentative));
			worst = answer->state;
			listed |= this_one;
		}
		REQUIRE(listed);
	}
	return host->addresses.count;
}

START_TEST(each_address_is_listed_best_first_or_with_a_reason)
{
	for_each_host(check_addresses);
}

static size_t check_indices(const struct host *host, const struct snapshot *map)
{
	(void)host;
	for (uint32_t row = 0; row < map->header->row_count; row++) {
		const struct rdmamap_answer *answer = &snapshot_row(map, row)->answer;
		struct lookup lookups[] = { { .address = answer_address(answer) },
					    { .filter.netdev = answer->netdev },
					    { .filter.device = answer->device },
					    { .filter.gid = answer->gid_bytes },
					    { .filter = { .mac = answer->mac_bytes,
							  .mac_len = 6 } } };

		for (size_t i = 0; i < ARRAY_SIZE(lookups); i++) {
			int matching = 0;

			lookups[i].filter.flags = RDMAMAP_ANY_STATE | RDMAMAP_UNMAPPED;
			for (uint32_t other = 0; other < map->header->row_count; other++)
				matching += lookup_matches(&lookups[i], snapshot_row(map, other));
			REQUIRE(lookup_run(map, &lookups[i], NULL, 0, 0) == matching);
		}
	}
	return map->header->row_count;
}

START_TEST(the_hash_tables_find_what_a_search_finds)
{
	for_each_host(check_indices);
}

static size_t check_plain(const struct host *host, const struct snapshot *map)
{
	size_t seen = 0;

	ARRAY_FOR_EACH(address, host->addresses) {
		const struct lookup lookup = { .address = address->address };
		struct rdmamap_answer general[2];
		struct rdmamap_answer plain[2];
		const int count = lookup_run(map, &lookup, general, sizeof(*general), 2);

		REQUIRE(lookup_run_plain(map, &lookup.address, plain, 2) == count);
		for (int i = 0; i < count && i < 2; i++, seen++)
			REQUIRE(memcmp(&general[i], &plain[i], sizeof(*plain)) == 0);
	}
	return seen;
}

START_TEST(the_short_path_for_a_plain_address_gives_the_same)
{
	for_each_host(check_plain);
}

static size_t check_recording(const struct host *host, const struct snapshot *map)
{
	struct buffer text = { 0 };
	struct host copy = { 0 };
	struct error error;

	recording_write(host, &text, seed % 2);
	REQUIRE(recording_parse(&copy, text.data, text.length, &error) == 0);

	struct snapshot again = map_of(&copy);

	REQUIRE(again.size == map->size && memcmp(again.header, map->header, map->size) == 0);
	snapshot_free(&again);
	host_free(&copy);
	buffer_free(&text);
	return 1;
}

START_TEST(a_recording_gives_the_same_map)
{
	for_each_host(check_recording);
}

static int32_t count_in_map(const struct snapshot *map, const struct snapshot_row *row)
{
	int32_t count = 0;

	for (uint32_t i = 0; i < map->header->row_count; i++)
		count += snapshot_row(map, i)->kind == row->kind &&
			 memcmp(&snapshot_row(map, i)->answer, &row->answer, sizeof(row->answer)) ==
				 0;
	return count;
}

/* True if applying the changes to the old map gives the new map's version of @row. */
static bool adds_up(const struct snapshot *old, const struct snapshot *new,
		    const change_list *changes, const struct snapshot_row *row)
{
	int32_t count = count_in_map(old, row);

	ARRAY_FOR_EACH(change, *changes) {
		const struct snapshot_row *sides[] = { change->old, change->new };

		for (int32_t side = 0; side < 2; side++)
			if (sides[side] && sides[side]->kind == row->kind &&
			    memcmp(&sides[side]->answer, &row->answer, sizeof(row->answer)) == 0)
				count += side ? 1 : -1;
	}
	return count == count_in_map(new, row);
}

static size_t check_changes(const struct host *host, const struct snapshot *map)
{
	change_list changes = { 0 };
	struct host later = { 0 };

	REQUIRE(changes_find(map, map, &changes) == 0 && changes.count == 0);
	random_host(&later, seed);
	later.links.items[seed % host->links.count].carrier ^= true;
	later.addresses.count -= later.addresses.count > 0;
	later.devices.items[0].ports.items[0].gids.count /= 2;

	struct snapshot next = map_of(&later);

	REQUIRE(changes_find(map, &next, &changes) == 0);
	for (uint32_t row = 0; row < map->header->row_count; row++)
		REQUIRE(adds_up(map, &next, &changes, snapshot_row(map, row)));
	for (uint32_t row = 0; row < next.header->row_count; row++)
		REQUIRE(adds_up(map, &next, &changes, snapshot_row(&next, row)));
	free(changes.items);
	snapshot_free(&next);
	host_free(&later);
	return changes.count;
}

START_TEST(the_changes_lead_from_the_old_map_to_the_new)
{
	for_each_host(check_changes);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, an_active_answer_has_a_live_port_and_its_own_entry);
	tcase_add_test(tests, each_address_is_listed_best_first_or_with_a_reason);
	tcase_add_test(tests, the_hash_tables_find_what_a_search_finds);
	tcase_add_test(tests, the_short_path_for_a_plain_address_gives_the_same);
	tcase_add_test(tests, a_recording_gives_the_same_map);
	tcase_add_test(tests, the_changes_lead_from_the_old_map_to_the_new);
}
