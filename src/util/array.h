/* SPDX-License-Identifier: BSD-2-Clause */
/* Provides growing arrays of any type, and helpers to sort and search them. */
#ifndef UTIL_ARRAY_H
#define UTIL_ARRAY_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Declares a growing array. A zeroed one is empty, and free(array.items) releases it. */
#define ARRAY(type)              \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Appends a zeroed item and returns a pointer to it, or NULL if memory ran out. */
#define ARRAY_ADD(array)                                                                     \
	((typeof((array).items))array_add(&(array).items, &(array).count, &(array).capacity, \
					  sizeof(typeof(*(array).items))))

/* Appends a copy of an item. Returns 0 or -ENOMEM. */
#define ARRAY_APPEND(array, ...)                                  \
	({                                                        \
		const typeof(*(array).items) item_ = __VA_ARGS__; \
		typeof((array).items) added_ = ARRAY_ADD(array);  \
		added_ ? (*added_ = item_, 0) : -ENOMEM;          \
	})

/* Removes an item, and keeps the order of the others. */
#define ARRAY_REMOVE(array, position)                                       \
	memmove((array).items + (position), (array).items + (position) + 1, \
		(--(array).count - (position)) * sizeof(*(array).items))

/* Returns a pointer to the first item, or NULL if the array is empty. */
#define ARRAY_FIRST(array) ((array).count ? (array).items : NULL)

/* Declares @item and points it at each item in turn. */
#define ARRAY_FOR_EACH(item, array)                          \
	for (typeof(*(array).items) *(item) = (array).items; \
	     (item) && (item) < (array).items + (array).count; (item)++)

void *array_add(void *items, size_t *count, size_t *capacity, size_t item_size);

/* Works like qsort(), but accepts the NULL pointer of an empty array. */
void array_sort(void *items, size_t count, size_t item_size,
		int (*compare)(const void *, const void *));

/* Compares two items by their first member, which must be an int32_t. */
int array_compare_numbers(const void *a, const void *b);

#define ARRAY_SORT_BY_NUMBER(array) \
	array_sort((array).items, (array).count, sizeof(*(array).items), array_compare_numbers)

/* Searches an array that is sorted by number. Returns a pointer to the item, or NULL. */
#define ARRAY_FIND_NUMBER(array, number)                                                        \
	((typeof((array).items))((array).count ? bsearch(&(int32_t){ number }, (array).items,   \
							 (array).count, sizeof(*(array).items), \
							 array_compare_numbers)                 \
					       : NULL))

/* Returns -1, 0 or 1, as a comparison function must. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
