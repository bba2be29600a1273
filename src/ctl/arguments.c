/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Parses the command line. It does not use getopt_long(), because each abbreviation that this
 * accepts would become a promise to scripts.
 */
#include "ctl/arguments.h"

#include <stdio.h>
#include <unistd.h>

#include "ctl/catalog.h"
#include "ctl/common/question.h"
#include "ctl/common/spelling.h"
#include "ctl/output/writer.h"
#include "util/linkage.h"
#include "util/text.h"

static int refuse_option(const struct command *command, const char *word, const char *name)
{
	struct buffer names = { 0 };

	catalog_list_options(&names, command);
	complain("unknown option %s.%s See rdma-mapctl %s%s--help", word,
		 SPELLING_HINT(name, buffer_text(&names)), command ? command->name : "",
		 command ? " " : "");
	buffer_free(&names);
	return STATUS_BAD_INPUT;
}

static const char *command_hint(char hint[SPELLING_HINT_SIZE], const char *word)
{
	struct buffer names = { 0 };

	catalog_list_commands(&names);
	buffer_add_text(&names, " help");
	spelling_hint(hint, word, buffer_text(&names));
	buffer_free(&names);
	return hint;
}

static int refuse_command(const char *word)
{
	return fail(STATUS_BAD_INPUT, "unknown command \"%s\".%s See rdma-mapctl --help", word,
		    command_hint((char[SPELLING_HINT_SIZE]){ 0 }, word));
}

static bool wants_help(const struct invocation *invocation)
{
	return option_value(invocation, "--help") || option_value(invocation, "-h");
}

/*
 * A script with Windows' line ends has a carriage return at the end of each command. It is kept
 * only in the name of a file that exists, since such a script also writes files with these names.
 */
static void drop_carriage_return(char *word)
{
	const size_t length = strlen(word);

	if (length && word[length - 1] == '\r' && access(word, F_OK) != 0)
		word[length - 1] = '\0';
}

/* Takes the option at **@argv, with its value if it has one. */
static int take_option(struct invocation *invocation, char ***argv)
{
	char *word = **argv;
	const int length = word[1] == '-' ? (int)strcspn(word, "=\r") : 2;
	char name[SPELLING_WORD_SIZE];
	char *value = NULL;

	snprintf(name, sizeof(name), "%.*s", length, word);

	const struct command_option *own = catalog_find_option(invocation->command, name);
	const struct command_option *option = own ? own : catalog_find_any_option(name);

	if (word[length] && strcmp(word + length, "\r") != 0)
		value = word + length + (word[length] == '=');
	if (!option || (value && !option->value && word[1] != '-'))
		return refuse_option(invocation->command, word, word[1] == '-' ? name : word);
	if (value && !option->value)
		return fail(STATUS_BAD_INPUT, "%s takes no value", option->name);
	if (!value && option->value && !(*argv)[1])
		return fail(STATUS_BAD_INPUT, "%s needs a value: %s", option->name, option->value);
	if (!value && option->value)
		value = *++*argv;
	/* A filter trims its own value, since only the map tells whether a name ends like that. */
	if (value &&
	    !(option->group == TAKES_FILTERS && text_list_has("--device,--label", option->name)))
		drop_carriage_return(value);
	return ARRAY_APPEND(invocation->options, { option->name, value ? value : "" })
		       ? fail_out_of_memory()
		       : STATUS_OK;
}

static int add_argument(struct invocation *invocation, const char *word)
{
	return ARRAY_APPEND(invocation->arguments, word) ? fail_out_of_memory() : STATUS_OK;
}

/* A first word that is no command is a target, unless it looks like a mistyped command. */
static int take_first_word(struct invocation *invocation, const char *word)
{
	char name[SPELLING_WORD_SIZE];
	char hint[SPELLING_HINT_SIZE];

	TEXT_COPY(name, word);
	if (strcmp(text_trim(name), "help") == 0)
		return ARRAY_APPEND(invocation->options, { "--help", "" }) ? fail_out_of_memory()
									   : STATUS_OK;
	invocation->command = catalog_find_command(name);
	if (invocation->command)
		return STATUS_OK;
	if (wants_help(invocation) || (!strpbrk(word, "0123456789") && *command_hint(hint, word)))
		return refuse_command(word);
	invocation->command = &command_lookup;
	invocation->lacks_command = true;
	return add_argument(invocation, word);
}

static int take_word(struct invocation *invocation, char *word)
{
	if (!invocation->command)
		return take_first_word(invocation, word);
	if (!(invocation->command->takes & TAKES_TARGETS))
		drop_carriage_return(word);
	return add_argument(invocation, word);
}

/*
 * Where the arguments may be left out, a "--" before them only ends the options, and the next one
 * starts the command: "watch -- TARGET" and "watch -- TARGET -- COMMAND".
 */
static bool dashes_start_command(const struct invocation *invocation, bool options_ended)
{
	const struct command *command = invocation->command;

	if (!command || !(command->takes & TAKES_COMMAND))
		return false;
	if (!command->min_arguments && command->max_arguments)
		return invocation->arguments.count > 0;
	return !options_ended;
}

int arguments_sort(struct invocation *invocation, char **argv)
{
	bool options_ended = false;
	int status = STATUS_OK;

	for (; !status && *argv && !invocation->rest; argv++) {
		const bool is_dashes = strcmp(*argv, "--") == 0;

		if (is_dashes && dashes_start_command(invocation, options_ended))
			invocation->rest = argv + 1;
		else if (options_ended || (*argv)[0] != '-' || !(*argv)[1])
			status = take_word(invocation, *argv);
		else if (is_dashes)
			options_ended = true;
		else
			status = take_option(invocation, &argv);
	}
	invocation->json = option_value(invocation, "--json");
	invocation->source.directory = option_value(invocation, "--runtime-dir");
	invocation->source.replay = option_value(invocation, "--replay");
	invocation->source.direct = option_value(invocation, "--direct");
	return status;
}

static int take_filter(struct invocation *invocation, const struct given_option *given,
		       bool repeats)
{
	const char *value = given->value;
	struct error error;
	char key[32] = "family";

	if (given->name[1] == '-')
		TEXT_COPY(key, given->name + 2);
	else
		value = given->name[1] == '4' ? "ipv4" : "ipv6";
	text_replace(key, '-', '_');
	/* To keep only the last value would answer another question than the one that was asked. */
	if (!repeats && strcmp(given->value, option_value(invocation, given->name)) != 0)
		return fail(STATUS_BAD_INPUT, "%s is given twice, with different values%s",
			    given->name,
			    selector_find_key(key)->member_size ? "; give a list: A,B" : "");
	if (selector_set(&invocation->filters, key, value, &error))
		return fail(STATUS_BAD_INPUT, "%s: %s", given->name, error.text);
	return STATUS_OK;
}

static int take_fields(struct invocation *invocation, const char *list)
{
	struct buffer known = { 0 };

	writer_list_fields(&known, catalog_columns(invocation));

	const int status = known.failed ? fail_out_of_memory()
					: command_choose(&invocation->fields, list,
							 buffer_text(&known), "field", "-o");

	buffer_free(&known);
	return status;
}

static int check_option(struct invocation *invocation, const struct given_option *given)
{
	const struct command *command = invocation->command;
	const struct command_option *option = catalog_find_option(command, given->name);

	if (command->refuses && text_list_has(command->refuses, given->name))
		return fail(STATUS_BAD_INPUT, "%s does not take %s, because %s. Run it without %s.",
			    command->name, given->name, command->because, given->name);
	if (!option)
		return fail(STATUS_BAD_INPUT, "%s does not take %s; see rdma-mapctl %s --help",
			    command->name, given->name, command->name);
	if (option->value &&
	    !*(option->repeats ? given->value : option_value(invocation, given->name)))
		return fail(STATUS_BAD_INPUT, "the value of %s is empty", given->name);
	return option->group == TAKES_FILTERS ? take_filter(invocation, given, option->repeats)
					      : STATUS_OK;
}

/* The last value of a repeated option is used, so that a wrapper's defaults can be overridden. */
static void note_repeated(const struct invocation *invocation)
{
	ARRAY_FOR_EACH(given, invocation->options) {
		const char *last = option_value(invocation, given->name);

		if (strcmp(given->value, last) != 0 &&
		    !catalog_find_option(invocation->command, given->name)->repeats)
			complain("note: %s %s does not count, since %s %s follows it", given->name,
				 given->value, given->name, last);
	}
}

static int check(struct invocation *invocation)
{
	static const char *const rivals[][2] = {
		{ "--json", "-o" },
		{ "-4", "-6" },
		{ "--near", "--numa" },
		{ "--near", "--gpu" },
		{ "--gpu", "--numa" },
		{ "--direct", "--replay" },
		{ "--direct", "--runtime-dir" },
		{ "--replay", "--runtime-dir" },
	};
	const struct command *command = invocation->command;

	ARRAY_FOR_EACH(given, invocation->options)
		if (command->columns && strcmp(given->name, "-o") == 0 && *given->value &&
		    take_fields(invocation, given->value))
			return STATUS_BAD_INPUT;
	ARRAY_FOR_EACH(given, invocation->options)
		if (check_option(invocation, given))
			return STATUS_BAD_INPUT;
	for (size_t i = 0; i < ARRAY_SIZE(rivals); i++)
		if (option_value(invocation, rivals[i][0]) &&
		    option_value(invocation, rivals[i][1]))
			return fail(STATUS_BAD_INPUT, "give %s or %s, not both", rivals[i][0],
				    rivals[i][1]);
	if (invocation->arguments.count < command->min_arguments ||
	    invocation->arguments.count > command->max_arguments)
		return fail(STATUS_BAD_INPUT, "too %s arguments. Usage: rdma-mapctl %s %s",
			    invocation->arguments.count < command->min_arguments ? "few" : "many",
			    command->name, command->arguments);
	note_repeated(invocation);
	return STATUS_OK;
}

/* Through a link named show_gids or ibdev2netdev, rdma-mapctl acts as that script. */
static int take_own_name(struct invocation *invocation, const char *path)
{
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

	if (strcmp(name, "show_gids") != 0 && strcmp(name, "ibdev2netdev") != 0)
		return STATUS_OK;
	invocation->command = &command_compat;
	return add_argument(invocation, name);
}

/* True for a plain word or a near miss of a command; addresses and most names have digits. */
static bool is_like_command(const char *word)
{
	return !strpbrk(word, "0123456789.:/,") ||
	       *command_hint((char[SPELLING_HINT_SIZE]){ 0 }, word);
}

/* A word such as "storage" is a target only on a host that has the name. */
static int check_lone_target(struct invocation *invocation)
{
	const char *word = invocation->arguments.items[0];
	struct list_member name;

	if (option_value(invocation, "--brief"))
		invocation->command = &command_show;
	if (!is_like_command(word))
		return check(invocation);
	if (!*word || invocation->arguments.count > 1)
		return refuse_command(word);

	int status = check(invocation);

	if (!status)
		status = source_load(&invocation->source, question_need(invocation));
	if (!status && !(list_take_only(&name, word, &invocation->source.map) &&
			 target_is_name(name.text, &invocation->source.map)))
		return refuse_command(word);
	return status;
}

int arguments_parse(struct invocation *invocation, char **argv)
{
	int status = *argv ? take_own_name(invocation, *argv++) : STATUS_OK;

	if (!status)
		status = arguments_sort(invocation, argv);
	if (!status && wants_help(invocation)) {
		if (invocation->lacks_command && is_like_command(invocation->arguments.items[0]))
			status = refuse_command(invocation->arguments.items[0]);
		else
			catalog_print_help(invocation->command);
		invocation->command = NULL;
	} else if (!status && option_value(invocation, "--version")) {
		puts("rdma-mapctl " RDMAMAP_VERSION);
		if (linkage_is_static())
			puts(linkage_licences);
		invocation->command = NULL;
	} else if (!status) {
		invocation->command = invocation->command ? invocation->command : &command_show;
		status = invocation->lacks_command ? check_lone_target(invocation)
						   : check(invocation);
	}
	return status && invocation->command && invocation->command->usage_status
		       ? invocation->command->usage_status
		       : status;
}
