/* SPDX-License-Identifier: BSD-2-Clause */
/* What watch prints. Both return an exit status. */
#ifndef CTL_COMMANDS_WATCH_PRINT_H
#define CTL_COMMANDS_WATCH_PRINT_H

#include "ctl/commands/watch/best.h"
#include "ctl/common/command.h"

/* The state and then each change, from a source that has its watch. */
int watch_print(struct invocation *invocation, const struct selector *selector);

/* One change of the best answer, if --json or -o asks for it. @old is NULL at the start. */
int watch_print_best(const struct invocation *invocation, const struct best *old,
		     const struct best *new);

#endif
