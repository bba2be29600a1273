/* SPDX-License-Identifier: BSD-2-Clause */
/* Sorts pointers to the items of an array, and searches them by bisection. */
#include "util/sorted.h"

#include "util/array.h"

static int compare_stably(const void *left, const void *right, void *compare)
{
	const void *a = *(void *const *)left;
	const void *b = *(void *const *)right;
	const int order = (*(const sorted_order *)compare)(a, b);

	return order ? order : COMPARE(a, b);
}

int sorted_build(struct sorted *sorted, const void *items, size_t count, size_t item_size,
		 bool (*is_wanted)(const void *item), sorted_order compare)
{
	*sorted = (struct sorted){ .items = calloc(count + 1, sizeof(void *)) };
	if (!sorted->items)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		void *item = (char *)items + i * item_size;

		if (!is_wanted || is_wanted(item))
			sorted->items[sorted->count++] = item;
	}
	qsort_r(sorted->items, sorted->count, sizeof(void *), compare_stably, &compare);
	return 0;
}

void sorted_free(struct sorted *sorted)
{
	free(sorted->items);
	*sorted = (struct sorted){ 0 };
}

/* Counts the items that are before @key, and with @and_equal also those that are equal to it. */
static size_t count_before(struct sorted sorted, const void *key, sorted_order compare,
			   bool and_equal)
{
	size_t low = 0;

	for (size_t high = sorted.count; low < high;) {
		const size_t middle = low + (high - low) / 2;
		const int order = compare(sorted.items[middle], key);

		if (order < 0 || (and_equal && order == 0))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct sorted sorted_find(struct sorted sorted, const void *key, sorted_order compare)
{
	const size_t start = count_before(sorted, key, compare, false);
	const size_t end = count_before(sorted, key, compare, true);

	return start < end ? (struct sorted){ sorted.items + start, end - start }
			   : (struct sorted){ 0 };
}

void *sorted_take(struct sorted *rest)
{
	if (!rest->count)
		return NULL;
	rest->count--;
	return *rest->items++;
}

struct sorted sorted_take_group(struct sorted *rest, sorted_order compare)
{
	struct sorted group = { .items = rest->items };

	while (rest->count && (!group.count || compare(group.items[0], rest->items[0]) == 0)) {
		sorted_take(rest);
		group.count++;
	}
	return group;
}
