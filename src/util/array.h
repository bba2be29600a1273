/* SPDX-License-Identifier: BSD-2-Clause */
/* Fixed and growing arrays. */
#ifndef UTIL_ARRAY_H
#define UTIL_ARRAY_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* A growing array. All zeros is the empty one; free(array.items) releases it. */
#define ARRAY(type)              \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Appends an item of all zeros and points to it, or is NULL if memory ran out. */
#define ARRAY_ADD(array)                                                                     \
	((typeof((array).items))array_add(&(array).items, &(array).count, &(array).capacity, \
					  sizeof(typeof(*(array).items))))

/* Appends a copy of an item. Has the value 0, or -ENOMEM. */
#define ARRAY_APPEND(array, ...)                                  \
	({                                                        \
		const typeof(*(array).items) item_ = __VA_ARGS__; \
		typeof((array).items) added_ = ARRAY_ADD(array);  \
		added_ ? (*added_ = item_, 0) : -ENOMEM;          \
	})

/* Takes an item out, and keeps the order of the others. */
#define ARRAY_REMOVE(array, position)                                       \
	memmove((array).items + (position), (array).items + (position) + 1, \
		(--(array).count - (position)) * sizeof(*(array).items))

/* NULL if it is empty. */
#define ARRAY_FIRST(array) ((array).count ? (array).items : NULL)

/* Declares @item and points it at each item in turn. */
#define ARRAY_FOR_EACH(item, array)                          \
	for (typeof(*(array).items) *(item) = (array).items; \
	     (item) && (item) < (array).items + (array).count; (item)++)

void *array_add(void *items, size_t *count, size_t *capacity, size_t item_size);

/* qsort() that accepts the NULL of an empty array. */
void array_sort(void *items, size_t count, size_t item_size,
		int (*compare)(const void *, const void *));

/* For items that begin with the int32_t that they are ordered by. */
int array_compare_numbers(const void *a, const void *b);

#define ARRAY_SORT_BY_NUMBER(array) \
	array_sort((array).items, (array).count, sizeof(*(array).items), array_compare_numbers)

/* Points to the item with that number, or is NULL. */
#define ARRAY_FIND_NUMBER(array, number)                                                        \
	((typeof((array).items))((array).count ? bsearch(&(int32_t){ number }, (array).items,   \
							 (array).count, sizeof(*(array).items), \
							 array_compare_numbers)                 \
					       : NULL))

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
