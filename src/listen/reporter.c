/* SPDX-License-Identifier: BSD-2-Clause */
/* Formats a log message and passes it to its callback. */
#include "listen/reporter.h"

#include <stdarg.h>
#include <stdio.h>

void reporter_say(const struct reporter *reporter, int status, const char *format, ...)
{
	char message[512];
	va_list arguments;

	if (!reporter->report)
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	reporter->report(reporter->context, status, message);
}
