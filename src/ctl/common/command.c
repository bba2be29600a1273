/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/common/command.h"

#include <stdlib.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/text.h"

#define MAX_SECONDS 1e9

const char *option_value(const struct invocation *invocation, const char *name)
{
	const char *value = NULL;

	ARRAY_FOR_EACH(option, invocation->options)
		if (strcmp(option->name, name) == 0)
			value = option->value;
	return value;
}

int option_number(const struct invocation *invocation, const char *name, int64_t min, int64_t max,
		  int64_t *number)
{
	const char *text = option_value(invocation, name);

	if (!text || text_to_number(text, min, max, number))
		return STATUS_OK;
	return fail(STATUS_BAD_INPUT, "%s needs a whole number from %jd to %jd, not \"%s\"", name,
		    (intmax_t)min, (intmax_t)max, text);
}

int option_seconds(const struct invocation *invocation, const char *name, int64_t *nanoseconds)
{
	const char *text = option_value(invocation, name);
	char *end = NULL;

	if (!text)
		return STATUS_OK;

	const double seconds = strtod(text, &end);

	if (end == text || *end || !(seconds >= 0 && seconds <= MAX_SECONDS))
		return fail(STATUS_BAD_INPUT, "%s needs seconds, such as 30 or 0.5, not \"%s\"",
			    name, text);
	*nanoseconds = (int64_t)(seconds * SECOND);
	return STATUS_OK;
}

int command_cannot_run(const char *program, int err)
{
	return fail(err == -ENOENT ? EXEC_NOT_FOUND : EXEC_CANNOT_RUN, "cannot run %s: %s%s",
		    program, strerror(-err), err == -ENOEXEC ? ". A script needs a #! line." : "");
}

int command_become(const char *program, char *const *argv)
{
	execvp(program, argv);
	return command_cannot_run(program, negative_errno());
}
