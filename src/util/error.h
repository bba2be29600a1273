/* SPDX-License-Identifier: BSD-2-Clause */
/* A failure's message, written where it is understood and shown by whoever can show it. */
#ifndef UTIL_ERROR_H
#define UTIL_ERROR_H

#include <errno.h>

struct error {
	char text[480];
};

void error_format(struct error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Writes the message and has the value @code: return error_set(error, -EINVAL, "..."); */
#define error_set(error, code, ...) (error_format(error, __VA_ARGS__), (code))

void error_format_errno(struct error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The same, with ": " and the text of the negative errno @code after the message. */
#define error_wrap(error, code, ...)                              \
	({                                                        \
		const int wrapped_ = (code);                      \
		error_format_errno(error, wrapped_, __VA_ARGS__); \
		wrapped_;                                         \
	})

/* -errno, and never 0. */
static inline int negative_errno(void)
{
	const int err = -errno;

	return err < 0 ? err : -EIO;
}

#endif
