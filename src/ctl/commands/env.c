/* SPDX-License-Identifier: BSD-2-Clause */
/* The commands env and exec, which print a job's RDMA settings or run a command with them. */
#include <stdio.h>

#include "consumer/launch.h"
#include "consumer/table.h"
#include "ctl/common/question.h"
#include "ctl/common/toward.h"
#include "ctl/output/writer.h"
#include "kernel/providers.h"
#include "query/fields.h"
#include "scan/library.h"

struct env {
	struct invocation *invocation;
	struct buffer names; /* the consumers, as a list in the order given */
	struct buffer head;  /* these four hold the text of plan.question.command */
	struct buffer targets;
	struct buffer options;
	struct buffer tail;
	struct error refusal;
	struct job_plan plan;
};

static int read_gid_by(struct env *env)
{
	const char *how = option_value(env->invocation, "--gid-by");

	if (!how)
		env->plan.gid_by = GID_BY_ANY;
	else if (strcmp(how, "index") == 0)
		env->plan.gid_by = GID_BY_INDEX;
	else if (strcmp(how, "range") == 0)
		env->plan.gid_by = GID_BY_RANGE;
	else
		return fail(STATUS_BAD_INPUT, "--gid-by needs index or range, not \"%s\"", how);
	return STATUS_OK;
}

static int read_consumers(struct env *env)
{
	struct buffer known = { 0 };
	struct error error;

	consumers_list_names(&known);

	int status = command_choose(&env->names, env->invocation->arguments.items[0],
				    buffer_text(&known), "consumer", NULL);

	buffer_free(&known);
	status = status ? status : read_gid_by(env);
	if (!status && consumers_check(buffer_text(&env->names), env->plan.gid_by, &error))
		return fail(STATUS_BAD_INPUT, "%s", error.text);
	return status;
}

static void add_word(struct buffer *out, const char *word)
{
	buffer_add_text(out, " ");
	buffer_add_word(out, word);
}

/* An offered command must be one line, so a command with a line break is shown as COMMAND. */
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

/* Writes out the user's command line, so that a refusal can offer a corrected form of it. */
static struct command_line write_command_line(struct env *env)
{
	const struct invocation *invocation = env->invocation;

	buffer_printf(&env->head, "rdma-mapctl %s %s", invocation->command->name,
		      buffer_text(&env->names));
	ARRAY_FOR_EACH(target, env->plan.question.targets)
		rails_add_target(&env->targets, target->text);
	ARRAY_FOR_EACH(option, invocation->options) {
		if (strcmp(option->name, "--expect") == 0 || strcmp(option->name, "--to") == 0)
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
	const char *peers = option_value(invocation, "--to");
	struct selector checked;

	if (!status && peers && invocation->arguments.count > 1)
		return fail(STATUS_BAD_INPUT, "give a target or --to, not both");
	if (!status && peers)
		status = toward_find_targets(invocation, peers, &question->targets,
					     &env->plan.rails.why);
	for (size_t i = 1; !status && i < invocation->arguments.count; i++)
		status = question_split(invocation, invocation->arguments.items[i],
					&question->targets);
	ARRAY_FOR_EACH(target, question->targets)
		status = status ? status : question_selector(invocation, target->text, &checked);
	question->filters = invocation->filters;
	question->allow_degraded = option_value(invocation, "--allow-degraded");
	question->command = write_command_line(env);
	return status;
}

/* Returns an exit status. That is STATUS_OK after a refusal too, which is recorded in the plan. */
static int make_plan(struct env *env)
{
	struct source *source = &env->invocation->source;
	struct job_plan *plan = &env->plan;
	int status = read_consumers(env);

	if (!status && !source->replay)
		providers_preload();
	status = status ? status : source_survey(source);
	status = status ? status : read_question(env);
	if (status)
		return status;
	if (plan->rails.why.reason[0]) {
		plan->rails.reason = reason_of_name(plan->rails.why.reason);
		return STATUS_OK;
	}
	plan->survey = &source->survey;
	plan->command = env->invocation->rest;
	if (source->is_here)
		scan_library(&source->host, plan->command);

	const int err = launch_plan(plan, buffer_text(&env->names), source->is_here, &env->refusal);

	if (env->refusal.text[0])
		return fail(STATUS_BAD_INPUT, "%s", env->refusal.text);
	if (source->unused_exclusions.length)
		plan_note(plan, "An exclusion in rdma-mapd.conf matches nothing on this host: %s.",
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

/* A shell cannot take options and variables from one output, so only the options are printed. */
static void drop_variables(struct job_plan *plan)
{
	bool has_variables = false;

	for (size_t i = plan->settings.count; plan_has_options(plan) && i--;) {
		if (setting_is_option(&plan->settings.items[i]))
			continue;
		plan_remove(plan, plan->settings.items[i].name);
		has_variables = true;
	}
	if (has_variables)
		plan_note(plan,
			  "The job also needs variables, which cannot be printed together with "
			  "an option. exec sets both, and env --json prints both.");
}

static void write_settings(struct buffer *out, const struct job_plan *plan, bool plain)
{
	ARRAY_FOR_EACH(setting, plan->settings) {
		const bool is_last = setting == &plan->settings.items[plan->settings.count - 1];

		if (setting_is_option(setting))
			buffer_printf(out, "%s ", setting->name);
		else
			buffer_printf(out, "%s%s=", plain ? "" : "export ", setting->name);
		(plain ? buffer_add_text : buffer_add_word)(out, buffer_text(&setting->value));
		buffer_add_text(out, setting_is_option(setting) && !is_last ? " " : "\n");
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
		if (!rails->reason && !setting_is_option(setting))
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
	writer_lines_json(&json, "notes", rails->reason ? "" : buffer_text(&rails->notes));
	writer_lines_json(&json, "left_out", buffer_text(&rails->left_out));
	writer_lines_json(&json, "choices", buffer_text(&rails->choices));
	why_write_json(&json, &rails->why);
	json_end_document(&json);
}

/* Prints the skipped ports to standard error, followed by the notes or the refusal. */
static void print_messages(const struct rails *rails)
{
	struct buffer commands = { 0 };

	complain_of_lines("", &rails->left_out, "");
	if (!rails->reason) {
		complain_of_lines("", &rails->notes, "");
		return;
	}
	complain("%s (%s)", rails->why.message, rails->why.reason);
	writer_lines(&commands, "    ", buffer_text(&rails->choices));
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
		print_messages(rails);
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

	if (!status && !invocation->json)
		drop_variables(&env.plan);
	if (!status && plain)
		launch_require_plain(&env.plan);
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
	is_ready = is_ready && launch_export(plan) == 0;
	print_messages(&plan->rails);

	const int status =
		is_ready ? command_become(argv[0], argv) : fail(EXEC_OWN_FAILURE, "out of memory");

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

#define DEGRADED_HELP "if some rails are lost, run on the others"
#define TO_HELP "use the rail that reaches this peer"
#define GID_BY_HELP "the only way in which to select the GID"
#define TAKES_QUESTION (TAKES_TARGETS | TAKES_JSON | TAKES_FILTERS | TAKES_EXPECT | TAKES_NEAR)

const struct command command_env = {
	.name = "env",
	.arguments = "CONSUMER[,...] [TARGET...]",
	.summary = "Print the settings that make NCCL, UCX and others use the rails.",
	.options =
		(const struct command_option[]){
			OPTION("--plain", NULL, "print NAME=value lines, with no quotes"),
			OPTION("--to", "PEER", TO_HELP, .offer.names = OFFER_HOSTS),
			OPTION("--gid-by", "HOW", GID_BY_HELP, .offer.words = " index range"),
			OPTION("--allow-degraded", NULL, DEGRADED_HELP),
			{ 0 },
		},
	.run = run_env,
	.first = { .list = consumers_list_names, .title = "The consumers are" },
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
			OPTION("--to", "PEER", TO_HELP, .offer.names = OFFER_HOSTS),
			OPTION("--gid-by", "HOW", GID_BY_HELP, .offer.words = " index range"),
			OPTION("--allow-degraded", NULL, DEGRADED_HELP),
			{ 0 },
		},
	.run = run_exec,
	.first = { .list = consumers_list_names, .title = "The consumers are" },
	.min_arguments = 1,
	.max_arguments = ANY_NUMBER,
	.takes = TAKES_QUESTION | TAKES_COMMAND,
	.usage_status = EXEC_OWN_FAILURE,
};
