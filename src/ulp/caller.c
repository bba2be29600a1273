/* SPDX-License-Identifier: BSD-2-Clause */
#include "ulp/caller.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "util/text.h"

void caller_write(void *theirs, size_t their_size, const void *ours, size_t our_size)
{
	if (!theirs)
		return;
	memcpy(theirs, ours, MIN(their_size, our_size));
	if (their_size > our_size)
		memset((char *)theirs + our_size, 0, their_size - our_size);
}

int caller_read(void *ours, size_t our_size, const void *theirs, size_t their_size)
{
	for (size_t i = our_size; i < their_size; i++)
		if (((const char *)theirs)[i])
			return -E2BIG;
	memset(ours, 0, our_size);
	memcpy(ours, theirs, MIN(their_size, our_size));
	return 0;
}

void caller_explain(struct caller_why why, const char *reason, const char *format, ...)
{
	struct rdmamap_why ours = { 0 };
	va_list arguments;

	TEXT_COPY(ours.reason, reason);
	va_start(arguments, format);
	vsnprintf(ours.message, sizeof(ours.message), format, arguments);
	va_end(arguments);
	caller_write(why.why, why.size, &ours, sizeof(ours));
}
