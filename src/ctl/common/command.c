/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the values of a command's options, and starts other programs. */
#include "ctl/common/command.h"

#include <stdlib.h>
#include <unistd.h>

#include "ctl/common/spelling.h"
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

int command_refuse_word(const char *word, const char *known, const char *kind, const char *option)
{
	return fail(STATUS_BAD_INPUT, "%s%sunknown %s \"%s\".%s The %ss are:%s",
		    option ? option : "", option ? ": " : "", kind, word,
		    SPELLING_HINT(word, known), kind, known);
}

int command_choose(struct buffer *chosen, const char *list, const char *known, const char *kind,
		   const char *option)
{
	char found[SPELLING_WORD_SIZE];

	for (char word[256]; text_list_next_word(&list, word, sizeof(word));) {
		if (!spelling_find(found, word, known))
			return command_refuse_word(word, known, kind, option);
		buffer_add_text(buffer_next_item(chosen, ","), found);
	}
	return chosen->failed ? fail_out_of_memory() : STATUS_OK;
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
