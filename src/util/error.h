/* SPDX-License-Identifier: BSD-2-Clause */
/* A failure's message, written where it is understood and shown by whoever can show it. */
#ifndef UTIL_ERROR_H
#define UTIL_ERROR_H

#include <errno.h>

struct error {
	char text[480];
};

/* Writes the message and, unless @code is 0, ": " and the text of that negative errno. */
void error_format_errno(struct error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
#define error_format(error, ...) error_format_errno(error, 0, __VA_ARGS__)

/* These have the value @code: return error_set(error, -EINVAL, "..."); */
#define error_set(error, code, ...) (error_format(error, __VA_ARGS__), (code))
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
