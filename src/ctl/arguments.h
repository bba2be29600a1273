/* SPDX-License-Identifier: BSD-2-Clause */
/* The command line, and its help. */
#ifndef CTL_ARGUMENTS_H
#define CTL_ARGUMENTS_H

#include "ctl/common/command.h"

/*
 * Fills an empty @invocation, and returns an exit status. invocation->command is NULL afterwards
 * if there is nothing more to do, as after --help.
 */
int arguments_parse(struct invocation *invocation, char **argv);

#endif
