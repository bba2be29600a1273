/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns the command line into an invocation, and completes a partial one for the shell. */
#ifndef CTL_ARGUMENTS_H
#define CTL_ARGUMENTS_H

#include "ctl/common/command.h"

/*
 * Fills an empty @invocation, and returns an exit status. invocation->command is NULL afterwards
 * if there is nothing more to do, as after --help.
 */
int arguments_parse(struct invocation *invocation, char **argv);

/* The first half of that: it sorts @argv into command, arguments and options, and checks none. */
int arguments_sort(struct invocation *invocation, char **argv);

#endif
