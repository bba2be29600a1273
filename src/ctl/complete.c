/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the words that can complete a command line, from the table of commands and the map. */
#include "ctl/complete.h"

#include "ctl/arguments.h"
#include "ctl/catalog.h"
#include "ctl/output/writer.h"
#include "query/fields.h"
#include "util/text.h"

struct completion {
	struct invocation *invocation;
	const char *typed;
	size_t kept; /* the length of what stays as it is, such as "--netdev=" or "eth0," */
	struct buffer lines;
	enum offer_names names;
};

static const struct offer targets = { .fields = "address,netdev,label,device" };

static void add_word(struct completion *completion, const char *word)
{
	const char *start = completion->typed + completion->kept;

	if (*word && strncmp(word, start, strlen(start)) == 0)
		buffer_printf(&completion->lines, "%.*s%s\n", (int)completion->kept,
			      completion->typed, TEXT_SHOWN(word));
}

/* Takes @words, which each have a space before them, and frees them. */
static void add_words(struct completion *completion, struct buffer *words)
{
	char *rest = words->data;

	for (const char *word; (word = strsep(&rest, " "));)
		add_word(completion, word);
	buffer_free(words);
}

static void add_fields(struct completion *completion, const char *names)
{
	struct source *source = &completion->invocation->source;

	if (source_load(source, SOURCE_MAP))
		return;
	for (char name[32]; text_list_next(&names, name, sizeof(name));)
		LOOKUP_FOR_EACH(answer, &source->map, &lookup_everything)
			add_word(completion, FIELD_TEXT_OF(field_find(name), answer));
}

static void add_offer(struct completion *completion, const struct offer *offer)
{
	struct buffer words = { 0 };

	if (offer->words)
		buffer_add_text(&words, offer->words);
	if (offer->list)
		offer->list(&words);
	add_words(completion, &words);
	if (offer->fields)
		add_fields(completion, offer->fields);
	completion->names = offer->names;
}

static void add_value(struct completion *completion, const char *name)
{
	const struct invocation *invocation = completion->invocation;
	const struct command_option *option = catalog_find_option(invocation->command, name);
	struct buffer words = { 0 };

	if (option && option->group == TAKES_FIELDS) {
		writer_list_fields(&words, catalog_columns(invocation));
		add_words(completion, &words);
	} else if (option) {
		add_offer(completion, &option->offer);
	}
}

/* "help" and the targets are offered only where no command fits. */
static void add_first_word(struct completion *completion)
{
	add_offer(completion, &(const struct offer){ .list = catalog_list_commands });
	if (option_value(completion->invocation, "--help"))
		return;
	if (!completion->lines.length)
		add_word(completion, "help");
	if (!completion->lines.length)
		add_offer(completion, &targets);
}

static void add_argument(struct completion *completion)
{
	const struct invocation *invocation = completion->invocation;
	const struct command *command = invocation->command;
	const struct offer *first = &command->first;

	if (invocation->arguments.count >= command->max_arguments ||
	    option_value(invocation, "--help"))
		return;
	if (!invocation->arguments.count && (first->words || first->list))
		add_offer(completion, first);
	else if (command->others.fields || command->others.names)
		add_offer(completion, &command->others);
	else if (command->takes & TAKES_TARGETS)
		add_offer(completion, &targets);
}

/* @option is the one whose value is being typed, or is empty. */
static void add_candidates(struct completion *completion, const char *option)
{
	const struct invocation *invocation = completion->invocation;
	struct buffer words = { 0 };

	if (invocation->rest) {
		completion->names = *invocation->rest ? OFFER_FILES : OFFER_PROGRAMS;
	} else if (*option) {
		add_value(completion, option);
	} else if (completion->typed[0] == '-') {
		catalog_list_options(&words, invocation->command);
		add_words(completion, &words);
	} else if (invocation->command) {
		add_argument(completion);
	} else {
		add_first_word(completion);
	}
}

int complete_words(struct invocation *invocation, char **words, size_t count)
{
	/* These are the names of the actions of bash's compgen. */
	static const char *const actions[] = { [OFFER_NO_NAMES] = "",
					       [OFFER_FILES] = "file",
					       [OFFER_DIRECTORIES] = "directory",
					       [OFFER_PROGRAMS] = "command",
					       [OFFER_HOSTS] = "hostname" };
	struct completion completion = { .invocation = invocation, .typed = words[--count] };
	const struct command_option *before =
		count ? catalog_find_any_option(words[count - 1]) : NULL;
	const char *comma = strrchr(completion.typed, ',');
	char option[32] = "";
	struct buffer out = { 0 };

	if (before && before->value) {
		TEXT_COPY(option, words[--count]);
	} else if (completion.typed[0] == '-' && strchr(completion.typed, '=')) {
		TEXT_COPY(option, completion.typed);
		option[strcspn(option, "=")] = '\0';
		completion.kept = strlen(option) + 1;
	}
	if (comma)
		completion.kept = (size_t)(comma + 1 - completion.typed);
	words[count] = NULL;
	if (arguments_sort(invocation, words) == STATUS_OK)
		add_candidates(&completion, option);
	buffer_printf(&out, "%s\n%s", actions[completion.names], buffer_text(&completion.lines));
	buffer_free(&completion.lines);
	return print_buffer(&out, STATUS_OK);
}
