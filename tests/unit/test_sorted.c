/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks the searching and grouping of sorted lists against a plain walk over random arrays. */
#include "unit.h"
#include "util/array.h"
#include "util/sorted.h"

#define MOST_ITEMS 60
#define KEYS 12
#define UNWANTED 5

const char unit_name[] = "sorted";

typedef ARRAY(int32_t) number_list;

static bool is_wanted(const void *item)
{
	return *(const int32_t *)item != UNWANTED;
}

/* Asserts that @part holds the wanted items with @key, in the order of the array. */
static void assert_part(struct sorted part, const number_list *numbers, int32_t key)
{
	ARRAY_FOR_EACH(number, *numbers)
		if (*number == key && is_wanted(number))
			ck_assert_ptr_eq(sorted_take(&part), number);
	ck_assert_ptr_null(sorted_take(&part));
}

START_TEST(each_key_has_its_items_in_their_first_order)
{
	number_list numbers = { 0 };
	uint64_t random = 1;

	while (numbers.count < MOST_ITEMS) {
		struct sorted sorted;

		ck_assert_int_eq(SORTED_BUILD(&sorted, numbers, is_wanted, array_compare_numbers),
				 0);

		struct sorted rest = sorted;

		for (int32_t key = -1; key <= KEYS; key++) {
			const struct sorted found =
				sorted_find(sorted, &key, array_compare_numbers);

			assert_part(found, &numbers, key);
			if (found.count)
				assert_part(sorted_take_group(&rest, array_compare_numbers),
					    &numbers, key);
		}
		ck_assert_uint_eq(rest.count, 0);
		sorted_free(&sorted);
		ck_assert_int_eq(ARRAY_APPEND(numbers, (int32_t)(unit_random(&random) % KEYS)), 0);
	}
	free(numbers.items);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, each_key_has_its_items_in_their_first_order);
}
