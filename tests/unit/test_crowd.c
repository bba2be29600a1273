/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Checks on random hosts that keeping the crowd apart changes no answer, and no change is missed.
 */
#include <stdio.h>
#include <stdlib.h>

#include "map/map.h"
#include "query/changes.h"
#include "query/direct.h"
#include "random_host.h"
#include "unit.h"
#include "util/text.h"

#define HOSTS 200

const char unit_name[] = "crowd";

static const struct config no_config;

static struct host_link *add_link(struct host *host, const char *name, int32_t ifindex)
{
	struct host_link *link = ARRAY_ADD(host->links);

	*link = (struct host_link){
		.ifindex = ifindex, .mtu = 1500, .vlan_id = -1, .kind = "dummy"
	};
	TEXT_COPY(link->name, name);
	return link;
}

/* The values are those of random_host(), so some are on other netdevs too. */
static void add_addresses(struct host *host, int32_t ifindex, int32_t count, uint64_t *random)
{
	for (int32_t i = 0; i < count; i++) {
		struct host_address *address = ARRAY_ADD(host->addresses);
		char text[INET6_ADDRSTRLEN];

		snprintf(text, sizeof(text), "%s%d",
			 (const char *[]){ "10.0.0.", "fd00::", "fe80::" }[i % 3], 1 + i / 3);
		*address = (struct host_address){ .ifindex = ifindex,
						  .prefix_len = 24,
						  .secondary = unit_random(random) % 3 == 0 };
		ip_parse(&address->address, text);
	}
}

/* Adds two crowded netdevs with a small one between them, and a port that has no netdev. */
static void crowded_host(struct host *host, uint32_t seed)
{
	uint64_t random = seed + UINT64_C(1);

	random_host(host, seed);
	add_link(host, "crowded", 100);
	add_link(host, "small", 101)->kind[0] = 'x';
	add_link(host, "above", 102)->parent = 101;
	TEXT_COPY(host->links.items[host->links.count - 1].kind, "macvlan");
	add_addresses(host, 100, 12, &random);
	add_addresses(host, 101, 5, &random);
	add_addresses(host, 102, 9, &random);

	struct host_device *device = ARRAY_ADD(host->devices);

	*device = (struct host_device){ .index = 100,
					.name = "idle",
					.function = RDMAMAP_FUNCTION_PF };
	ck_assert_int_eq(ARRAY_APPEND(device->ports, { .number = 1,
						       .transport = RDMAMAP_TRANSPORT_ROCE,
						       .state = RDMAMAP_PORT_DOWN,
						       .gid_table_size = 256,
						       .phys_state = -1,
						       .cm_gid_type = -1 }),
			 0);
}

/* A netdev that a GID entry names is never crowded. These entries give no answer. */
static void disperse(struct host *host)
{
	struct host_port *port = host->devices.items[host->devices.count - 1].ports.items;

	ARRAY_FOR_EACH(link, host->links)
		ck_assert_int_eq(ARRAY_APPEND(port->gids, { .index = link->ifindex + 1,
							    .gid = { 0x20 },
							    .type = RDMAMAP_GID_ROCE_V2,
							    .ifindex = link->ifindex }),
				 0);
}

static bool answer_alike(const struct snapshot *a, const struct snapshot *b,
			 const struct lookup *lookup)
{
	struct lookup_cursor other = lookup_start(b, lookup);

	LOOKUP_FOR_EACH(answer, a, lookup) {
		const struct rdmamap_answer *expected = lookup_next(&other);

		if (!expected || memcmp(answer, expected, sizeof(*answer)) != 0)
			return false;
	}
	return !lookup_next(&other);
}

START_TEST(the_answers_and_their_order_are_those_of_one_image)
{
	struct host host = { 0 };
	change_list changes = { 0 };

	crowded_host(&host, (uint32_t)_i);

	struct snapshot split = map_of(&host);

	disperse(&host);

	struct snapshot whole = map_of(&host);

	ck_assert(split.crowd && !whole.crowd);
	ck_assert(answer_alike(&split, &whole, &lookup_everything));
	ck_assert(answer_alike(&split, &whole,
			       &(const struct lookup){ .filter.flags = RDMAMAP_ANY_STATE }));
	ARRAY_FOR_EACH(address, host.addresses)
		ck_assert(answer_alike(&split, &whole, LOOKUP_OF_ADDRESS(&address->address)));
	ARRAY_FOR_EACH(link, host.links) {
		const struct lookup of_netdev = lookup_of_netdev(link->name);

		ck_assert(answer_alike(&split, &whole, &of_netdev));
	}
	ck_assert_int_eq(changes_find(&split, &whole, &changes), 0);
	ck_assert_uint_eq(changes.count, 0);
	snapshot_free(&whole);
	snapshot_free(&split);
	host_free(&host);
}

START_TEST(the_host_can_be_read_back_whole)
{
	struct host host = { 0 };
	struct host copy = { 0 };
	struct error error;

	crowded_host(&host, (uint32_t)_i);

	struct snapshot map = map_of(&host);

	ck_assert_msg(direct_read_host(&copy, &map, &error) == 0, "%s", error.text);
	ck_assert_uint_eq(copy.addresses.count, host.addresses.count);

	struct snapshot again = map_of(&copy);

	ck_assert_uint_eq(again.header->digest, map.header->digest);
	snapshot_free(&again);
	snapshot_free(&map);
	host_free(&copy);
	host_free(&host);
}

/* Each of these changes the rows of the crowd, or its share of the recording. */
static void change_crowd(struct host *host, struct config *config, int32_t how)
{
	struct host_address *last = &host->addresses.items[host->addresses.count - 1];
	struct host_link *above = &host->links.items[host->links.count - 1];

	switch (how) {
	case 0:
		last->tentative = true;
		break;
	case 1:
		last->probe = HOST_PROBE_REFUSED;
		break;
	case 2:
		above->mtu = 9000;
		break;
	case 3: /* the netdev below is not crowded */
		above[-1].vlan_id = 7;
		break;
	case 4: /* another netdev gets an address that only the crowd had */
		last[-9].address = last[-14].address;
		break;
	case 5:
		host->addresses.count--;
		break;
	default:
		buffer_add(&config->excluded_netdevs, "above", sizeof("above"));
	}
}

START_TEST(a_rebuild_shares_the_crowd_only_while_it_holds)
{
	struct config config = { 0 };
	struct host host = { 0 };
	struct snapshot same = { 0 };
	struct snapshot next = { 0 };
	struct snapshot fresh = { 0 };
	struct error error;

	crowded_host(&host, 0);

	struct snapshot first = map_of(&host);

	host.devices.items[0].ports.items[0].rate_mbps = 25000;
	ck_assert_int_eq(map_rebuild(&same, &first, &host, &no_config, MAP_WITH_HOST, &error), 0);
	ck_assert(same.crowd == first.crowd && same.header->digest != first.header->digest);
	snapshot_free(&first);
	change_crowd(&host, &config, _i);
	ck_assert_int_eq(map_rebuild(&next, &same, &host, &config, MAP_WITH_HOST, &error), 0);
	ck_assert_int_eq(map_build(&fresh, &host, &config, MAP_WITH_HOST, &error), 0);
	ck_assert_uint_ne(fresh.header->crowd_check, same.header->crowd_check);
	ck_assert_mem_eq(next.header, fresh.header, sizeof(*next.header));
	snapshot_free(&fresh);
	snapshot_free(&next);
	snapshot_free(&same);
	config_free(&config);
	host_free(&host);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_answers_and_their_order_are_those_of_one_image, 0, HOSTS);
	tcase_add_loop_test(tests, the_host_can_be_read_back_whole, 0, HOSTS / 10);
	tcase_add_loop_test(tests, a_rebuild_shares_the_crowd_only_while_it_holds, 0, 7);
}
