/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs of equal items in a sorted array. */
#ifndef CTL_COMMANDS_COMPARE_RUNS_H
#define CTL_COMMANDS_COMPARE_RUNS_H

#include "util/array.h"

/* The position after the last item that equals the one at @start. */
size_t run_end(const void *items, size_t count, size_t item_size, size_t start,
	       int (*compare)(const void *, const void *));

#define RUN_END(array, start, compare) \
	run_end((array).items, (array).count, sizeof(typeof(*(array).items)), start, compare)
#define SORT(array, compare) \
	array_sort((array).items, (array).count, sizeof(typeof(*(array).items)), compare)

#endif
