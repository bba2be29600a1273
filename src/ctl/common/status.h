/* SPDX-License-Identifier: BSD-2-Clause */
/* How a command ends: its output, its messages, its exit status, or a signal. */
#ifndef CTL_COMMON_STATUS_H
#define CTL_COMMON_STATUS_H

#include "util/buffer.h"

enum status {
	STATUS_OK = 0,
	STATUS_NO_ANSWER = 1,
	STATUS_BAD_INPUT = 2,
	STATUS_NO_MAP = 3,
	STATUS_UNPROVED = 4, /* nothing failed, but some path could not be proved to work */
};

/* The commands that run another program use the same statuses as env(1). */
enum exec_status {
	EXEC_OWN_FAILURE = 125,
	EXEC_CANNOT_RUN = 126,
	EXEC_NOT_FOUND = 127,
};

/* Prints one line on standard error, with all that a terminal would act on escaped. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Complains with each of @lines, between @before and @after. */
void complain_of_lines(const char *before, const struct buffer *lines, const char *after);
/* Complains, and has the value @status: return fail(STATUS_BAD_INPUT, "..."); */
#define fail(status, ...) (complain(__VA_ARGS__), (status))
#define fail_out_of_memory() fail(STATUS_NO_MAP, "out of memory")

/* Writes @text to standard output and frees it. Returns @status unless memory had run out. */
int print_buffer(struct buffer *text, int status);

/*
 * Blocks SIGINT and SIGTERM, also in threads that start later, so that a command can report before
 * it ends. Returns a signalfd, or -1 with errno.
 */
int signals_open(void);
/* Ends the process by the signal that @fd holds, so that a shell stops its script too. */
void signals_die(int fd) __attribute__((noreturn));

#endif
