/* SPDX-License-Identifier: BSD-2-Clause */
/* Gives an array a second order, in which the items that have one key are found quickly. */
#ifndef UTIL_SORTED_H
#define UTIL_SORTED_H

#include <stdbool.h>
#include <stddef.h>

/* Pointers to the items of an array, or a part of such a list. A zeroed one is empty. */
struct sorted {
	void **items;
	size_t count;
};

/* Compares two items, as for qsort(). */
typedef int (*sorted_order)(const void *a, const void *b);

/*
 * Lists the items of an ARRAY() that @is_wanted accepts, or all if that is NULL. Equal items keep
 * their order. The items must not move afterwards. Returns 0, or -ENOMEM with an empty list.
 */
#define SORTED_BUILD(sorted, array, is_wanted, compare)                                       \
	sorted_build(sorted, (array).items, (array).count, sizeof(*(array).items), is_wanted, \
		     compare)

int sorted_build(struct sorted *sorted, const void *items, size_t count, size_t item_size,
		 bool (*is_wanted)(const void *item), sorted_order compare);
void sorted_free(struct sorted *sorted);

/*
 * Returns the part of @sorted for which compare(item, key) is 0. The items for which it is negative
 * must come before that part, and the others after it.
 */
struct sorted sorted_find(struct sorted sorted, const void *key, sorted_order compare);

/* Takes the first item off the part @rest. Returns NULL if it is empty. */
void *sorted_take(struct sorted *rest);
/* Takes the first item, and all that are equal to it, off the part @rest. */
struct sorted sorted_take_group(struct sorted *rest, sorted_order compare);

/* Declares @item as a pointer to @type, and points it at each item in turn. */
#define SORTED_FOR_EACH(type, item, part)                                                  \
	for (struct sorted item##_rest = (part), *item##_once = &item##_rest; item##_once; \
	     item##_once = NULL)                                                           \
		for (typeof(type) *(item); ((item) = sorted_take(&item##_rest));)

#endif
