/* SPDX-License-Identifier: BSD-2-Clause */
/* One run of a command, with no shell. */
#ifndef CTL_COMMANDS_WATCH_CHILD_H
#define CTL_COMMANDS_WATCH_CHILD_H

/*
 * Returns its status as a shell gives it, and has complained unless that is 0; or a negative errno
 * if it could not be started. A signal that would end this process is passed on to the command,
 * and takes effect when that has ended.
 */
int child_run(char *const argv[]);

#endif
