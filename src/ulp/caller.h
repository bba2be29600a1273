/* SPDX-License-Identifier: BSD-2-Clause */
/* The caller's struct rdmamap_why, which may be NULL, and of another release's size. */
#ifndef ULP_CALLER_H
#define ULP_CALLER_H

#include "snapshot/reason.h"
#include "util/sized.h"

struct caller_why {
	struct rdmamap_why *why;
	size_t size;
};

/* As why_fail(). */
#define caller_fail(to, code, ...)                                       \
	({                                                               \
		struct rdmamap_why ours_ = { 0 };                        \
		why_set(&ours_, __VA_ARGS__);                            \
		sized_write((to).why, (to).size, &ours_, sizeof(ours_)); \
		(code);                                                  \
	})

#endif
