/* SPDX-License-Identifier: BSD-2-Clause */
/* Formats the message of a struct error. */
#include "util/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats into a copy, so that the old text may be one of the arguments. */
void error_format_errno(struct error *error, int code, const char *format, ...)
{
	struct error fresh;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fresh.text, sizeof(fresh.text), format, arguments);
	va_end(arguments);

	const size_t used = strlen(fresh.text);

	if (code)
		snprintf(fresh.text + used, sizeof(fresh.text) - used, ": %s", strerror(-code));
	*error = fresh;
}
