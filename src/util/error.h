/* SPDX-License-Identifier: BSD-2-Clause */
/* Carries an error message from the code that knows the cause to the code that can print it. */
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

/*
 * These write the message and evaluate to @code, as in: return error_set(error, -EINVAL, "...").
 * error_wrap() also appends the text of @code.
 */
#define error_set(error, code, ...) (error_format(error, __VA_ARGS__), (code))
#define error_wrap(error, code, ...)                              \
	({                                                        \
		const int wrapped_ = (code);                      \
		error_format_errno(error, wrapped_, __VA_ARGS__); \
		wrapped_;                                         \
	})

/* Returns -errno, or -EIO if errno is 0, so that a failure is never taken for success. */
static inline int negative_errno(void)
{
	const int err = -errno;

	return err < 0 ? err : -EIO;
}

#endif
