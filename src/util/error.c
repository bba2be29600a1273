/* SPDX-License-Identifier: BSD-2-Clause */
#include "util/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats into a copy, so that the old text may be one of the arguments. */
__attribute__((format(printf, 2, 0))) static void write_text(struct error *error,
							     const char *format, va_list arguments)
{
	struct error fresh;

	vsnprintf(fresh.text, sizeof(fresh.text), format, arguments);
	*error = fresh;
}

void error_format(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_text(error, format, arguments);
	va_end(arguments);
}

void error_format_errno(struct error *error, int code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_text(error, format, arguments);
	va_end(arguments);
	error_format(error, "%s: %s", error->text, strerror(-code));
}
