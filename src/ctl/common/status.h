/* SPDX-License-Identifier: BSD-2-Clause */
/* How a command ends: its output, its message and its exit status. */
#ifndef CTL_COMMON_STATUS_H
#define CTL_COMMON_STATUS_H

#include "util/buffer.h"

enum status {
	STATUS_OK = 0,
	STATUS_NO_ANSWER = 1,
	STATUS_BAD_INPUT = 2,
	STATUS_NO_MAP = 3,
};

/* Of the commands that run another program, as env(1) has them. */
enum exec_status {
	EXEC_OWN_FAILURE = 125,
	EXEC_CANNOT_RUN = 126,
	EXEC_NOT_FOUND = 127,
};

/* One line on standard error, safe for a terminal whatever the arguments hold. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* return fail(STATUS_BAD_INPUT, "..."); */
#define fail(status, ...) (complain(__VA_ARGS__), (status))
#define fail_out_of_memory() fail(STATUS_NO_MAP, "out of memory")

/* Writes @text to standard output and frees it. Returns @status unless memory had run out. */
int print_buffer(struct buffer *text, int status);

#endif
