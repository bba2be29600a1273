/* SPDX-License-Identifier: BSD-2-Clause */
/* SIGINT and SIGTERM as a descriptor, for commands that report when they are interrupted. */
#ifndef CTL_COMMON_SIGNALS_H
#define CTL_COMMON_SIGNALS_H

/* Blocks both, also in threads that start later. Returns a signalfd, or -1 with errno. */
int signals_open(void);
/* Ends the process by the signal that @fd holds, so that a shell stops its script too. */
void signals_die(int fd) __attribute__((noreturn));

#endif
