/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes the daemons' log: to the journal if standard error is connected to it, and otherwise to
 * standard error.
 */
#ifndef UTIL_LOG_H
#define UTIL_LOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <syslog.h>

#include "util/clock.h"

struct log_field {
	const char *name; /* a journal field, in upper case */
	const char *value;
};

/* journald takes at most 1024 fields in an entry, and adds some of its own. */
#define LOG_MAX_FIELDS 900

/*
 * Opens the log. After this call, a slow reader of the log cannot block the caller. LOG_DEBUG
 * messages are dropped unless @verbose is set.
 */
void log_open(const char *program, bool verbose);

bool log_is_wanted(int priority);

/*
 * Limits the rate of a message that other processes can trigger: returns true at most once in 10 s.
 * *@next holds the state, and starts at 0. This is inline so that rdma-mapctl can use it without
 * loading libsystemd.
 */
static inline bool log_is_due(int64_t *next)
{
	if (clock_now() < *next)
		return false;
	*next = clock_now() + 10 * SECOND;
	return true;
}

/* Logs one line, with control characters escaped. @priority is a syslog level. */
void log_print(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

/*
 * Logs one line with extra fields, which only the journal keeps. A name may repeat. Empty fields
 * are left out.
 */
void log_structured(int priority, const char *message, const struct log_field *fields,
		    size_t count);

#endif
