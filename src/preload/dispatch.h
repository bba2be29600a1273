/* SPDX-License-Identifier: BSD-2-Clause */
/* What becomes of each command that the program writes to a channel. */
#ifndef PRELOAD_DISPATCH_H
#define PRELOAD_DISPATCH_H

#include "preload/command.h"

/* Returns 0 or a negative errno, and may change @command. Do not hold the lock. */
int dispatch_command(int fd, struct cm_command *command);

#endif
