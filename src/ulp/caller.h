/* SPDX-License-Identifier: BSD-2-Clause */
/* The caller's structs, which may be older and shorter than ours, or newer and longer. */
#ifndef ULP_CALLER_H
#define ULP_CALLER_H

#include <rdmamap.h>

/* Members that the caller lacks become 0. Fails with -E2BIG if it set one that we lack. */
int caller_read(void *ours, size_t our_size, const void *theirs, size_t their_size);
/* Members that we lack become 0. @theirs may be NULL. */
void caller_write(void *theirs, size_t their_size, const void *ours, size_t our_size);

struct caller_why {
	struct rdmamap_why *why; /* may be NULL */
	size_t size;
};

/* Tells the caller why. */
void caller_explain(struct caller_why why, const char *reason, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The same, with the value @code. */
#define caller_fail(why, code, ...) (caller_explain(why, __VA_ARGS__), (code))

#endif
