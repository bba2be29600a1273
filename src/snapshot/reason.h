/* SPDX-License-Identifier: BSD-2-Clause */
/* The reasons of reasons.def, and the messages that explain why there is no active answer. */
#ifndef SNAPSHOT_REASON_H
#define SNAPSHOT_REASON_H

#include "snapshot/answer.h"
#include "snapshot/lookup.h"

enum reason {
	REASON_NONE,
#define ANSWER_REASON(symbol, ...) symbol,
#define REASON(symbol, name) symbol,
#include "snapshot/reasons.def"
	REASONS
};

/* Returns the reason's stable name, or an empty text for REASON_NONE. */
const char *reason_name(enum reason reason);
/* Returns REASON_NONE if no reason has that name. */
enum reason reason_of_name(const char *name);
/* Returns REASON_NONE for an active answer, and for a name that is not the reason of an answer. */
enum reason answer_reason(const struct rdmamap_answer *answer);

/* Sets the reason and the message of @why. */
void why_set(struct rdmamap_why *why, enum reason reason, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Like why_set(), and its value is @code: return why_fail(why, -EINVAL, REASON_INVALID, "..."); */
#define why_fail(why, code, ...) (why_set(why, __VA_ARGS__), (code))

/* Explains why @answer is not active, with its reason's message and fix. */
void why_of_answer(struct rdmamap_why *why, const struct rdmamap_answer *answer);
/* Like why_of_answer(), but gives only the fix. */
void why_of_answer_fix(struct rdmamap_why *why, const struct rdmamap_answer *answer);

/* Explains why @lookup has no active answer. Call it only if that is so. */
void why_of_lookup(struct rdmamap_why *why, const struct snapshot *snapshot,
		   const struct lookup *lookup);

#endif
