/* SPDX-License-Identifier: BSD-2-Clause */
/* Passes log messages to the callback of whoever owns a listener or a worker. */
#ifndef LISTEN_REPORTER_H
#define LISTEN_REPORTER_H

struct reporter {
	void (*report)(void *context, int status, const char *message); /* may be NULL */
	void *context;
};

/* @status is 0 for information, or a negative errno for a failure. */
void reporter_say(const struct reporter *reporter, int status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#endif
