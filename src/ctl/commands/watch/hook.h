/* SPDX-License-Identifier: BSD-2-Clause */
/* watch TARGET -- COMMAND: when the command runs. */
#ifndef CTL_COMMANDS_WATCH_HOOK_H
#define CTL_COMMANDS_WATCH_HOOK_H

#include "ctl/common/command.h"

/* The source has its watch. Returns an exit status, after a replay or a failure. */
int hook_follow(struct invocation *invocation, const struct selector *selector);

#endif
