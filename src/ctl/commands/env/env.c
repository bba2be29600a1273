/* SPDX-License-Identifier: BSD-2-Clause */
/* The commands env and exec. */
#include <stdio.h>
#include <unistd.h>

#include "consumer/job.h"
#include "consumer/table.h"
#include "ctl/commands/env/marks.h"
#include "ctl/common/question.h"
#include "ctl/output/wrap.h"
#include "query/fields.h"
#include "rails/words.h"
#include "util/text.h"

struct env {
	struct invocation *invocation;
	struct buffer names; /* of the consumers, as a list in the order given */
	struct buffer head;  /* these four make plan.question.command */
	struct buffer targets;
	struct buffer options;
	struct buffer tail;
	struct error refusal;
	struct job_plan plan;
};

static int take_names(struct env *env)
{
	struct buffer known = { 0 };

	for (size_t i = 0; consumers[i]; i++)
		buffer_printf(&known, " %s", consumers[i]->name);

	const int status = command_choose(&env->names, env->invocation->arguments.items[0],
					  buffer_text(&known), "consumer", NULL);

	buffer_free(&known);
	return status;
}

static bool is_wanted(const struct env *env, const struct consumer *consumer)
{
	return text_list_has(buffer_text(&env->names), consumer->name);
}

static int check_consumers(struct env *env)
{
	const char *gid_by = option_value(env->invocation, "--gid-by");
	size_t count = 0;

	if (gid_by && strcmp(gid_by, "index") != 0 && strcmp(gid_by, "range") != 0)
		return fail(STATUS_BAD_INPUT, "--gid-by needs index or range, not \"%s\"", gid_by);
	if (gid_by)
		env->plan.gid_by = strcmp(gid_by, "index") == 0 ? GID_BY_INDEX : GID_BY_RANGE;
	for (size_t i = 0; consumers[i]; i++)
		count += is_wanted(env, consumers[i]);
	for (size_t i = 0; consumers[i]; i++) {
		if (!is_wanted(env, consumers[i]))
			continue;
		if (consumers[i]->takes_options && count > 1)
			return fail(STATUS_BAD_INPUT,
				    "%s takes options and not variables, so ask for it alone",
				    consumers[i]->name);
		if (env->plan.gid_by == GID_BY_RANGE && !consumers[i]->variables->range)
			return fail(STATUS_BAD_INPUT, "--gid-by range: %s has no such setting",
				    consumers[i]->name);
	}
	return STATUS_OK;
}

static void add_word(struct buffer *out, const char *word)
{
	buffer_add_text(out, " ");
	buffer_add_word(out, word);
}

/* A choice is one line, so a script of several is left for the reader to fill in. */
static void write_tail(struct buffer *out, char *const *command)
{
	add_word(out, "--");
	for (char *const *word = command; *word; word++) {
		if (strchr(*word, '\n')) {
			add_word(out, "COMMAND");
			return;
		}
	}
	for (char *const *word = command; *word; word++)
		add_word(out, *word);
}

static struct command_line write_command_line(struct env *env)
{
	const struct invocation *invocation = env->invocation;

	buffer_printf(&env->head, "rdma-mapctl %s %s", invocation->command->name,
		      buffer_text(&env->names));
	ARRAY_FOR_EACH(target, env->plan.question.targets)
		rails_add_target(&env->targets, target->text);
	ARRAY_FOR_EACH(option, invocation->options) {
		if (strcmp(option->name, "--expect") == 0)
			continue;
		add_word(&env->options, option->name);
		if (*option->value)
			add_word(&env->options, option->value);
	}
	if (invocation->rest)
		write_tail(&env->tail, invocation->rest);
	return (struct command_line){ buffer_text(&env->head), buffer_text(&env->targets),
				      buffer_text(&env->options), buffer_text(&env->tail) };
}

static int read_question(struct env *env)
{
	const struct invocation *invocation = env->invocation;
	struct rails_question *question = &env->plan.question;
	int status = question_place(invocation, &question->place, &question->expect);
	struct selector checked;

	for (size_t i = 1; !status && i < invocation->arguments.count; i++)
		status = question_split(invocation, invocation->arguments.items[i],
					&question->targets);
	ARRAY_FOR_EACH(target, question->targets)
		status = status ? status : question_selector(invocation, target->text, &checked);
	question->filters = invocation->filters;
	question->allow_degraded = option_value(invocation, "--allow-degraded");
	question->programs = buffer_text(&env->names);
	question->command = write_command_line(env);
	return status;
}

/* A refusal is no failure here: it is in the plan. */
static int make_plan(struct env *env)
{
	struct source *source = &env->invocation->source;
	struct job_plan *plan = &env->plan;
	int status = take_names(env);
	int err = 0;

	status = status ? status : check_consumers(env);
	status = status ? status : source_survey(source);
	status = status ? status : read_question(env);
	if (status)
		return status;
	if (!marks_undo_foreign(source->survey.host))
		return fail_out_of_memory();

	const struct job_start start = { environ, env->invocation->rest, source->is_here,
					 &env->refusal };

	plan->survey = &source->survey;
	plan->command = start.command;
	for (size_t i = 0; !err && consumers[i]; i++)
		if (is_wanted(env, consumers[i]))
			err = clients_add(&plan->clients, consumers[i], &start);
	err = err ? err : job_make_plan(plan);
	if (env->refusal.text[0])
		return fail(STATUS_BAD_INPUT, "%s", env->refusal.text);
	if (source->unused_exclusions.length)
		plan_note(plan, "In rdma-mapd.conf, this matches nothing here: %s.",
			  buffer_text(&source->unused_exclusions));
	return err ? question_failure(err, &plan->rails.why) : STATUS_OK;
}

static void env_free(struct env *env)
{
	job_free(&env->plan);
	clients_free(&env->plan.clients);
	free(env->plan.question.targets.items);
	buffer_free(&env->names);
	buffer_free(&env->head);
	buffer_free(&env->targets);
	buffer_free(&env->options);
	buffer_free(&env->tail);
}

static bool takes_options(const struct job_plan *plan)
{
	return plan->clients.items->consumer->takes_options;
}

/* Whoever reads NAME=value lines has no quoting, or takes some of it literally. */
static void refuse_unless_plain(struct job_plan *plan)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-.,:/=+@%^";

	ARRAY_FOR_EACH(setting, plan->settings) {
		const char *value = buffer_text(&setting->value);

		if (value[strspn(value, plain)])
			plan_refuse(plan, REASON_UNSAFE_NAME,
				    "In %s, \"%.200s\" is not safe without quotes. Rename the "
				    "device or "
				    "netdev, correct the file that the value is from, or leave out "
				    "--plain.",
				    setting->name, value);
	}
}

static void write_settings(struct buffer *out, const struct job_plan *plan, bool plain)
{
	ARRAY_FOR_EACH(setting, plan->settings) {
		const bool is_last = setting == &plan->settings.items[plan->settings.count - 1];

		if (takes_options(plan))
			buffer_printf(out, "%s ", setting->name);
		else
			buffer_printf(out, "%s%s=", plain ? "" : "export ", setting->name);
		(plain ? buffer_add_text : buffer_add_word)(out, buffer_text(&setting->value));
		buffer_add_text(out, takes_options(plan) && !is_last ? " " : "\n");
	}
}

static void write_json(struct buffer *out, const struct env *env)
{
	const struct job_plan *plan = &env->plan;
	const struct rails *rails = &plan->rails;
	struct json_writer json = json_begin_document(out);

	json_add_text(&json, "consumer", buffer_text(&env->names));
	json_begin_object(&json, "settings");
	ARRAY_FOR_EACH(setting, plan->settings)
		if (!rails->reason && !takes_options(plan))
			json_add_text(&json, setting->name, buffer_text(&setting->value));
	json_end_object(&json);
	json_begin_array(&json, "arguments");
	ARRAY_FOR_EACH(word, plan->words)
		if (!rails->reason)
			json_add_text(&json, NULL, buffer_text(word));
	json_end_array(&json);
	json_begin_array(&json, "answers");
	ARRAY_FOR_EACH(rail, rails->chosen)
		if (!rails->reason)
			answer_write_json(&json, NULL, rail->answer);
	json_end_array(&json);
	wrap_write_lines_json(&json, "notes", rails->reason ? "" : buffer_text(&rails->notes));
	wrap_write_lines_json(&json, "left_out", buffer_text(&rails->left_out));
	wrap_write_lines_json(&json, "choices", buffer_text(&rails->choices));
	why_write_json(&json, &rails->why);
	json_end_document(&json);
}

static void complain_of_lines(const struct buffer *lines)
{
	for (const char *line = buffer_text(lines); *line; line = strchr(line, '\n') + 1)
		complain("%.*s", (int)strcspn(line, "\n"), line);
}

static void tell(const struct rails *rails)
{
	struct buffer commands = { 0 };

	complain_of_lines(&rails->left_out);
	if (!rails->reason) {
		complain_of_lines(&rails->notes);
		return;
	}
	complain("%s (%s)", rails->why.message, rails->why.reason);
	wrap_add_lines(&commands, "    ", buffer_text(&rails->choices));
	fputs(buffer_text(&commands), stderr);
	buffer_free(&commands);
}

/* Prints the settings or the refusal, and returns env's exit status. */
static int report(const struct env *env)
{
	const struct rails *rails = &env->plan.rails;
	struct buffer out = { 0 };

	if (env->invocation->json)
		write_json(&out, env);
	else
		tell(rails);
	if (!env->invocation->json && !rails->reason)
		write_settings(&out, &env->plan, option_value(env->invocation, "--plain"));
	return print_buffer(&out, rails->reason ? STATUS_NO_ANSWER : STATUS_OK);
}

static int run_env(struct invocation *invocation)
{
	const bool plain = option_value(invocation, "--plain");
	struct env env = { .invocation = invocation };

	if (plain && invocation->json)
		return fail(STATUS_BAD_INPUT, "give --plain or --json, not both");

	int status = make_plan(&env);

	if (!status && plain)
		refuse_unless_plain(&env.plan);
	if (!status)
		status = report(&env);
	env_free(&env);
	return status;
}

static int become_command(const struct job_plan *plan)
{
	char **argv = calloc(plan->words.count + 1, sizeof(*argv));
	bool is_ready = argv;

	for (size_t i = 0; argv && i < plan->words.count; i++)
		argv[i] = (char *)buffer_text(&plan->words.items[i]);
	is_ready = is_ready && (takes_options(plan) || marks_export(plan));
	tell(&plan->rails);

	const int status = is_ready ? command_become(plan->command[0], argv)
				    : fail(EXEC_OWN_FAILURE, "out of memory");

	free(argv);
	return status;
}

static int run_exec(struct invocation *invocation)
{
	struct env env = { .invocation = invocation };
	int status = EXEC_OWN_FAILURE;

	if (!invocation->rest || !*invocation->rest)
		return fail(status, "exec needs a command after \"--\". Usage: rdma-mapctl exec %s",
			    invocation->command->arguments);
	if (make_plan(&env) == STATUS_OK) {
		if (env.plan.rails.reason)
			report(&env);
		else
			status = become_command(&env.plan);
	}
	env_free(&env);
	return status;
}

#define DEGRADED_HELP "use the rails that are left if some are lost"
#define GID_BY_HELP "select the GID only by index, or only by range"
#define TAKES_QUESTION (TAKES_TARGETS | TAKES_JSON | TAKES_FILTERS | TAKES_EXPECT | TAKES_NEAR)

const struct command command_env = {
	.name = "env",
	.arguments = "CONSUMER[,...] [TARGET...]",
	.summary = "Print settings that point NCCL, UCX, Open MPI and others at the rails.",
	.options =
		(const struct command_option[]){
			{ "--plain", NULL, "print NAME=value lines, with no quotes", 0 },
			{ "--gid-by", "HOW", GID_BY_HELP, 0 },
			{ "--allow-degraded", NULL, DEGRADED_HELP, 0 },
			{ 0 },
		},
	.run = run_env,
	.min_arguments = 1,
	.max_arguments = ANY_NUMBER,
	.takes = TAKES_QUESTION,
};

const struct command command_exec = {
	.name = "exec",
	.arguments = "CONSUMER[,...] [TARGET...] -- COMMAND...",
	.summary = "Run a command with the settings that env prints.",
	.options =
		(const struct command_option[]){
			{ "--gid-by", "HOW", GID_BY_HELP, 0 },
			{ "--allow-degraded", NULL, DEGRADED_HELP, 0 },
			{ 0 },
		},
	.run = run_exec,
	.min_arguments = 1,
	.max_arguments = ANY_NUMBER,
	.takes = TAKES_QUESTION | TAKES_COMMAND,
	.usage_status = EXEC_OWN_FAILURE,
};
