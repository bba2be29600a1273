/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/common/status.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/text.h"

void complain(const char *format, ...)
{
	char message[2048];
	char shown[sizeof(message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	fflush(stdout);
	fprintf(stderr, "rdma-mapctl: %s\n",
		text_escape(shown, sizeof(shown), message, TEXT_PRINTABLE));
}

int print_buffer(struct buffer *text, int status)
{
	const bool failed = text->failed;

	if (!failed)
		fwrite(buffer_text(text), 1, text->length, stdout);
	buffer_free(text);
	return failed ? fail_out_of_memory() : status;
}
