/* SPDX-License-Identifier: BSD-2-Clause */
/* The daemons' log: the journal if standard error leads there, else standard error. */
#ifndef UTIL_LOG_H
#define UTIL_LOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <syslog.h>

struct log_field {
	const char *name; /* a journal field, in upper case */
	const char *value;
};

#define LOG_MAX_FIELDS 24

/* Without @verbose, LOG_DEBUG is dropped. From here on, no reader of the log blocks the caller. */
void log_open(const char *program, bool verbose);

bool log_is_wanted(int priority);
/* True once in 10 s for each @next, which starts at 0: for lines that others can cause. */
bool log_is_due(int64_t *next);

/* One line, whatever the arguments hold. @priority is syslog's. */
void log_print(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same, with fields that only the journal keeps. Those with an empty value are left out. */
void log_structured(int priority, const char *message, const struct log_field *fields,
		    size_t count);

#endif
