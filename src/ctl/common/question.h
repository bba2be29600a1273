/* SPDX-License-Identifier: BSD-2-Clause */
/* Answers the question that the targets, the filters, --near, --gpu, --numa and --expect ask. */
#ifndef CTL_COMMON_QUESTION_H
#define CTL_COMMON_QUESTION_H

#include "ctl/common/command.h"
#include "rails/near.h"

/* All of these return an exit status, and have complained unless that is 0. */

/* Fills @selector with the filters, and with @target unless that is NULL. */
int question_selector(const struct invocation *invocation, const char *target,
		      struct selector *selector);

/* Says what must be loaded before question_lookup() is called. */
enum source_need question_need(const struct invocation *invocation);

/* Reads --near, --gpu and --numa, and --expect, which is 0 if it is not given. */
int question_place(const struct invocation *invocation, struct place *place, int32_t *expected);

/*
 * Finds the answers for the first argument and the filters, best first. It sets @why unless one is
 * active and --expect is met. Unless @all is set, it keeps only the best answer for each target of
 * a list, or with --near, --gpu or --numa the best of all.
 */
int question_lookup(const struct invocation *invocation, bool all, answer_list *answers,
		    struct rdmamap_why *why);

/* Splits a typed list into @members. The loaded map tells which commas are part of a name. */
int question_split(const struct invocation *invocation, const char *text, member_list *members);

/* Complains unless there is a target or a filter. */
int question_check_given(const struct invocation *invocation);

/* Reports a failure of a function in query/selector.h, and returns its exit status. */
int question_failure(int err, const struct rdmamap_why *why);

#endif
