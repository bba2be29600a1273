/* SPDX-License-Identifier: BSD-2-Clause */
/* The engine of "watch TARGET -- COMMAND", which runs a command for each change of an answer. */
#ifndef CTL_COMMON_HOOK_H
#define CTL_COMMON_HOOK_H

#include "ctl/common/command.h"
#include "query/changes.h"

/* Prints a change before its command runs, and returns an exit status. @first marks the start. */
typedef int hook_printer(const struct invocation *invocation, const struct change *change,
			 bool first);

/*
 * Runs invocation->rest now and after each change. The source must have its watch open. This
 * returns an exit status, and does so only after a replay or a failure.
 */
int hook_follow(struct invocation *invocation, const struct selector *selector,
		hook_printer *print);

#endif
