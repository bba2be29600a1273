/* SPDX-License-Identifier: BSD-2-Clause */
/* Reports a failure in the caller's struct rdmamap_why, which may be NULL or have another size. */
#ifndef ULP_CALLER_H
#define ULP_CALLER_H

#include "snapshot/reason.h"
#include "util/sized.h"

struct caller_why {
	struct rdmamap_why *why;
	size_t size;
};

/* Like why_fail(), for a struct caller_why. */
#define caller_fail(to, code, ...)                                       \
	({                                                               \
		struct rdmamap_why ours_ = { 0 };                        \
		why_set(&ours_, __VA_ARGS__);                            \
		sized_write((to).why, (to).size, &ours_, sizeof(ours_)); \
		(code);                                                  \
	})

#endif
