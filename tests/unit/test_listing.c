/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Checks that two dumps of a changing list are joined into every entry that stayed, or that the
 * join fails.
 */

#include "kernel/listing.h"
#include "unit.h"

#define SEEDS 3000
#define STEADY 200 /* entries below this number stay */
#define MOST 400
#define DATAGRAM 32

const char unit_name[] = "listing";

static const struct listing_type numbers = { .item_size = sizeof(int32_t),
					     .compare = array_compare_numbers };

struct world {
	uint64_t random;
	ARRAY(int32_t) list;
	int32_t next;
	uint32_t pace; /* the most changes between two datagrams */
};

static void insert(struct world *world)
{
	const size_t at = unit_random(&world->random) % (world->list.count + 1);

	ck_assert_int_eq(ARRAY_APPEND(world->list, 0), 0);
	memmove(world->list.items + at + 1, world->list.items + at,
		(world->list.count - 1 - at) * sizeof(int32_t));
	world->list.items[at] = world->next++;
}

static void change(struct world *world)
{
	const size_t at = unit_random(&world->random) % (world->list.count + 1);

	if (at < world->list.count && world->list.items[at] >= STEADY)
		ARRAY_REMOVE(world->list, at);
	else if (world->list.count < MOST && unit_random(&world->random) % 8 == 0)
		insert(world);
}

static void dump(struct world *world, struct listing *listing, size_t room)
{
	for (size_t at = 0; at < world->list.count; room = DATAGRAM) {
		if (at)
			ck_assert_int_eq(ARRAY_APPEND(listing->seams, at), 0);
		for (; room && at < world->list.count; room--)
			*(int32_t *)array_add(&listing->items, &listing->count, &listing->capacity,
					      sizeof(int32_t)) = world->list.items[at++];
		listing->may_be_cut = !room;
		for (uint32_t left = unit_random(&world->random) % world->pace; left; left--)
			change(world);
	}
}

/* True if @listing has each steady entry exactly once, in the list's order. */
static bool is_whole(const struct world *world, const struct listing *listing)
{
	const int32_t *found = (const int32_t *)listing->items;
	const int32_t *end = found + listing->count;

	ARRAY_FOR_EACH(entry, world->list) {
		while (found < end && *found >= STEADY)
			found++;
		if (*entry < STEADY && (found == end || *found++ != *entry))
			return false;
	}
	while (found < end && *found >= STEADY)
		found++;
	return found == end;
}

START_TEST(test_nothing_that_stayed_is_lost_or_repeated)
{
	uint32_t repaired = 0;

	for (uint32_t seed = 1; seed <= SEEDS; seed++) {
		struct world world = { .random = seed * UINT64_C(0x9e3779b97f4a7c15),
				       .pace = 1 + seed % 12 };
		struct listing first = { .type = &numbers };
		struct listing second = first;
		struct listing whole = first;

		while (world.next < STEADY + 30)
			insert(&world);
		dump(&world, &first, DATAGRAM);
		dump(&world, &second, DATAGRAM / 2);

		const int err = listing_join(&whole, &first, &second);

		ck_assert_msg(err ? err == -EAGAIN && world.pace > 1 : is_whole(&world, &whole),
			      "seed %u", seed);
		repaired += !err && !is_whole(&world, &first) && !is_whole(&world, &second);
		listing_free(&first);
		listing_free(&second);
		listing_free(&whole);
		free(world.list.items);
	}
	ck_assert_uint_gt(repaired, SEEDS / 10);
}

START_TEST(test_seams_in_the_same_places_prove_nothing)
{
	struct world world = { .random = 1, .pace = 1 };
	struct listing first = { .type = &numbers };
	struct listing whole = first;

	while (world.next < STEADY)
		insert(&world);
	dump(&world, &first, DATAGRAM);
	ck_assert_int_eq(listing_join(&whole, &first, &first), -EAGAIN);
	listing_free(&first);
	listing_free(&whole);
	free(world.list.items);
}

START_TEST(test_two_dumps_that_both_lose_their_end_prove_nothing)
{
	struct world world = { .random = 1, .pace = 1 };
	struct listing first = { .type = &numbers };
	struct listing second = first;
	struct listing whole = first;

	while (world.next < 3 * DATAGRAM)
		insert(&world);
	world.list.count = (size_t)2 * DATAGRAM;
	dump(&world, &first, DATAGRAM);
	world.list.count += DATAGRAM / 2;
	dump(&world, &second, DATAGRAM / 2);
	ck_assert_int_eq(listing_join(&whole, &first, &second), -EAGAIN);
	listing_free(&first);
	listing_free(&second);
	listing_free(&whole);
	free(world.list.items);
}

START_TEST(test_an_item_that_moves_past_a_dump_is_kept)
{
	struct world world = { .random = 1, .pace = 1 };
	struct listing first = { .type = &numbers };
	struct listing second = first;
	struct listing whole = first;

	while (world.next < STEADY)
		insert(&world);
	dump(&world, &second, DATAGRAM / 2);
	world.list.count = STEADY - 1;
	dump(&world, &first, DATAGRAM);
	world.list.count = STEADY;
	ck_assert_int_eq(listing_join(&whole, &first, &second), 0);
	ck_assert(is_whole(&world, &whole));
	listing_free(&first);
	listing_free(&second);
	listing_free(&whole);
	free(world.list.items);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, test_nothing_that_stayed_is_lost_or_repeated);
	tcase_add_test(tests, test_two_dumps_that_both_lose_their_end_prove_nothing);
	tcase_add_test(tests, test_an_item_that_moves_past_a_dump_is_kept);
	tcase_add_test(tests, test_seams_in_the_same_places_prove_nothing);
}
