/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests that damage to a snapshot is noticed, and that lookups suit a caller with an older or a
 * newer header.
 */
#include <stdlib.h>

#include "query/direct.h"
#include "query/fields.h"
#include "snapshot/lookup.h"
#include "unit.h"

const char unit_name[] = "snapshot";

static struct snapshot map;

static void load(void)
{
	struct error error;

	ck_assert_int_eq(direct_build(&map, "tests/hosts/mlx5-pod.json", MAP_WITH_HOST, &error), 0);
}

static void unload(void)
{
	snapshot_free(&map);
}

static int adopt_copy(size_t size, size_t at, uint8_t flipped)
{
	uint8_t *image = malloc(map.size);
	struct snapshot copy;
	struct error error;

	memcpy(image, map.header, map.size);
	image[at] ^= flipped;

	const int err = snapshot_adopt(&copy, image, size, &error);

	snapshot_free(&copy);
	return err;
}

START_TEST(any_changed_byte_is_noticed)
{
	ck_assert_int_eq(adopt_copy(map.size, 0, 0), 0);
	for (size_t at = 0; at < map.size; at++)
		if (adopt_copy(map.size, at, (uint8_t)(1U << at % 8)) != -EBADMSG)
			ck_abort_msg("byte %zu", at);
}

START_TEST(any_cut_is_noticed_but_that_before_the_host)
{
	for (size_t size = 0; size < map.size; size++)
		if (adopt_copy(size, 0, 0) != (size == map.header->map_size ? 0 : -EBADMSG))
			ck_abort_msg("size %zu", size);
}

START_TEST(a_chain_tied_into_a_loop_ends)
{
	const struct lookup lookup = { .filter.device = "mlx5_0" };

	for (uint32_t row = 0; row < map.header->row_count; row++)
		((struct snapshot_row *)snapshot_row(&map, row))->next[SNAPSHOT_KEY_DEVICE] = row;
	ck_assert_int_le(lookup_run(&map, &lookup, NULL, 0, 0), (int)map.header->row_count);
}

START_TEST(answers_fit_the_size_that_the_caller_knows)
{
	const size_t sizes[] = { offsetof(struct rdmamap_answer, lid),
				 sizeof(struct rdmamap_answer) + 40 };
	const struct lookup everything = { 0 };
	struct rdmamap_answer room[4];
	const uint8_t *bytes = (const uint8_t *)room;
	const size_t size = sizes[_i];

	memset(room, 0xee, sizeof(room));
	ck_assert_int_eq(lookup_run(&map, &everything, room, size, 2), 4);
	ck_assert_int_eq(room[0].gid_index, 7);
	ck_assert_int_eq(((const struct rdmamap_answer *)(bytes + size))->gid_index, 6);
	ck_assert_int_eq(bytes[2 * size - 1], 0);
	ck_assert_int_eq(bytes[2 * size], 0xee);
}

START_TEST(a_condition_from_a_later_header_is_refused)
{
	struct {
		struct rdmamap_filter known;
		uint64_t later;
	} filter = { 0 };
	struct lookup lookup;

	ck_assert_int_eq(lookup_init(&lookup, NULL, &filter.known, sizeof(filter)), 0);
	filter.later = 1;
	ck_assert_int_eq(lookup_init(&lookup, NULL, &filter.known, sizeof(filter)), -EOPNOTSUPP);
	filter.known.flags = 1U << 31;
	ck_assert_int_eq(lookup_init(&lookup, NULL, &filter.known, 4), -EOPNOTSUPP);
}

START_TEST(no_field_of_a_cleared_answer_applies)
{
	struct rdmamap_answer answer;

	answer_clear(&answer);
	ck_assert(answer_is_sound(&answer));
	for (const struct field *field = fields; field->name; field++)
		ck_assert_str_eq(FIELD_TEXT_OF(field, &answer),
				 strcmp(field->name, "ambiguous") ? "" : "false");
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, load, unload);
	tcase_add_test(tests, any_changed_byte_is_noticed);
	tcase_add_test(tests, any_cut_is_noticed_but_that_before_the_host);
	tcase_add_test(tests, a_chain_tied_into_a_loop_ends);
	tcase_add_loop_test(tests, answers_fit_the_size_that_the_caller_knows, 0, 2);
	tcase_add_test(tests, a_condition_from_a_later_header_is_refused);
	tcase_add_test(tests, no_field_of_a_cleared_answer_applies);
}
