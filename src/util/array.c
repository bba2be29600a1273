/* SPDX-License-Identifier: BSD-2-Clause */
/* Grows and sorts the arrays that array.h declares. */
#include "util/array.h"

void *array_add(void *items, size_t *count, size_t *capacity, size_t item_size)
{
	char *base;

	memcpy(&base, items, sizeof(base));
	if (*count == *capacity) {
		const size_t grown = *capacity ? *capacity * 2 : 8;

		base = reallocarray(base, grown, item_size);
		if (!base)
			return NULL;
		memcpy(items, &base, sizeof(base));
		*capacity = grown;
	}
	return memset(base + (*count)++ * item_size, 0, item_size);
}

void array_sort(void *items, size_t count, size_t item_size,
		int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, item_size, compare);
}

int array_compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}
