/* SPDX-License-Identifier: BSD-2-Clause */
/* The commands env and exec. */
#include <stdlib.h>
#include <unistd.h>

#include "ctl/commands/env/plan.h"
#include "ctl/common/question.h"
#include "ctl/output/wrap.h"
#include "query/fields.h"

/* As env(1) has them. */
enum exec_status {
	EXEC_OWN_FAILURE = 125,
	EXEC_CANNOT_RUN = 126,
	EXEC_NOT_FOUND = 127,
};

#define IB_AND_ROCE (1U << RDMAMAP_TRANSPORT_IB | 1U << RDMAMAP_TRANSPORT_ROCE)

static const struct consumer consumers[] = {
	{ "nccl", env_nccl, IB_AND_ROCE, true },
	{ "ucx", env_ucx, IB_AND_ROCE | 1U << RDMAMAP_TRANSPORT_OTHER, true },
	{ "nvshmem", env_nvshmem, IB_AND_ROCE, true },
	{ "libfabric", env_libfabric, IB_AND_ROCE | 1U << RDMAMAP_TRANSPORT_IWARP, false },
	{ "mooncake", env_mooncake, IB_AND_ROCE, false },
	{ "perftest", env_perftest, IB_AND_ROCE | 1U << RDMAMAP_TRANSPORT_OTHER, false },
};

static int take_consumer(struct env_plan *plan, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(consumers); i++)
		if (strcmp(consumers[i].name, name) == 0)
			plan->consumer = &consumers[i];
	if (plan->consumer)
		return STATUS_OK;
	return fail(STATUS_BAD_INPUT,
		    "unknown consumer \"%s\"; the consumers are nccl, ucx, nvshmem, libfabric, "
		    "mooncake and perftest",
		    name);
}

static int take_gid_by(struct env_plan *plan, const char *value)
{
	if (!value)
		return STATUS_OK;
	if (strcmp(value, "index") != 0 && strcmp(value, "range") != 0)
		return fail(STATUS_BAD_INPUT, "--gid-by needs index or range, not \"%s\"", value);
	plan->gid_by = strcmp(value, "index") == 0 ? GID_BY_INDEX : GID_BY_RANGE;
	if (plan->gid_by == GID_BY_RANGE && !plan->consumer->takes_range)
		return fail(STATUS_BAD_INPUT, "--gid-by range: %s has no such setting",
			    plan->consumer->name);
	return STATUS_OK;
}

/* A refusal is no failure here: it is in plan->why. */
static int make_plan(struct env_plan *plan, struct invocation *invocation)
{
	struct invocation question = *invocation;
	int status = take_consumer(plan, invocation->arguments.items[0]);

	question.arguments.count--;
	if (!status)
		status = take_gid_by(plan, option_value(invocation, "--gid-by"));
	if (!status)
		status = question_check_given(&question);
	if (!status)
		status = source_load(&invocation->source, question_need(invocation) == SOURCE_LAYOUT
								  ? SOURCE_DETAILS
								  : SOURCE_HOST);
	plan->host = &invocation->source.host;
	plan->command = invocation->rest;
	if (!status)
		status = env_find_rails(plan, invocation);
	if (!status && !plan->why.reason[0])
		plan->consumer->plan(plan);
	return !status && env_failed(plan) ? fail_out_of_memory() : status;
}

/* Whoever reads NAME=value lines has no quoting, or takes some of it literally. */
static void refuse_unless_plain(struct env_plan *plan)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-.,:/=+@%";

	ARRAY_FOR_EACH(setting, plan->settings) {
		const char *value = buffer_text(&setting->value);

		if (value[strspn(value, plain)])
			env_refuse(plan, REASON_UNSAFE_NAME,
				   "\"%.200s\" is not safe without quotes. Rename the device or "
				   "netdev, or leave out --plain.",
				   value);
	}
}

static void write_settings(struct buffer *out, const struct env_plan *plan, bool plain)
{
	ARRAY_FOR_EACH(setting, plan->settings) {
		const bool last = setting == &plan->settings.items[plan->settings.count - 1];

		if (setting->name)
			buffer_printf(out, "%s%s=", plain ? "" : "export ", setting->name);
		(plain ? buffer_add_text : wrap_add_word)(out, buffer_text(&setting->value));
		buffer_add_text(out, setting->name || last ? "\n" : " ");
	}
}

static void write_json(struct buffer *out, const struct env_plan *plan)
{
	struct json_writer json = json_begin_document(out);
	const bool refused = plan->why.reason[0];

	json_add_text(&json, "consumer", plan->consumer->name);
	json_begin_object(&json, "settings");
	ARRAY_FOR_EACH(setting, plan->settings)
		if (!refused && setting->name)
			json_add_text(&json, setting->name, buffer_text(&setting->value));
	json_end_object(&json);
	json_begin_array(&json, "arguments");
	ARRAY_FOR_EACH(setting, plan->settings)
		if (!refused && !setting->name)
			json_add_text(&json, NULL, buffer_text(&setting->value));
	json_end_array(&json);
	json_begin_array(&json, "answers");
	ARRAY_FOR_EACH(rail, plan->rails)
		answer_write_json(&json, NULL, rail->answer);
	json_end_array(&json);
	wrap_write_lines_json(&json, "notes", refused ? "" : buffer_text(&plan->notes));
	why_write_json(&json, &plan->why);
	json_end_document(&json);
}

static void complain_of_notes(const struct env_plan *plan)
{
	for (const char *note = buffer_text(&plan->notes); *note; note = strchr(note, '\n') + 1)
		complain("%.*s", (int)strcspn(note, "\n"), note);
}

static int report(const struct env_plan *plan, const struct invocation *invocation)
{
	struct buffer out = { 0 };

	if (invocation->json) {
		write_json(&out, plan);
	} else if (plan->why.reason[0]) {
		complain("%s (%s)", plan->why.message, plan->why.reason);
	} else {
		complain_of_notes(plan);
		write_settings(&out, plan, option_value(invocation, "--plain"));
	}
	return print_buffer(&out, plan->why.reason[0] ? STATUS_NO_ANSWER : STATUS_OK);
}

static int run_env(struct invocation *invocation)
{
	const bool plain = option_value(invocation, "--plain");
	struct env_plan plan = { 0 };

	if (plain && invocation->json)
		return fail(STATUS_BAD_INPUT, "give --plain or --json, not both");

	int status = make_plan(&plan, invocation);

	if (!status && plain)
		refuse_unless_plain(&plan);
	if (!status)
		status = report(&plan, invocation);
	env_free(&plan);
	return status;
}

/* Options go last: there they reach perftest through numactl or the like, and beat earlier ones. */
static char **apply(const struct env_plan *plan)
{
	size_t count = 0;

	while (plan->command[count])
		count++;

	char **argv = calloc(count + plan->settings.count + 1, sizeof(*argv));

	if (!argv)
		return NULL;
	memcpy(argv, plan->command, count * sizeof(*argv));
	ARRAY_FOR_EACH(setting, plan->settings) {
		if (!setting->name) {
			argv[count++] = setting->value.data;
		} else if (setenv(setting->name, buffer_text(&setting->value), 1) < 0) {
			free(argv);
			return NULL;
		}
	}
	return argv;
}

static int become_command(const struct env_plan *plan)
{
	char **argv = apply(plan);

	if (!argv)
		return fail(EXEC_OWN_FAILURE, "out of memory");
	complain_of_notes(plan);
	execvp(plan->command[0], argv);

	const int err = errno;

	free(argv);
	return fail(err == ENOENT ? EXEC_NOT_FOUND : EXEC_CANNOT_RUN, "cannot run %s: %s",
		    plan->command[0], strerror(err));
}

static int run_exec(struct invocation *invocation)
{
	struct env_plan plan = { 0 };
	int status = EXEC_OWN_FAILURE;

	if (!invocation->rest || !*invocation->rest)
		return fail(status, "exec needs a command after \"--\". Usage: rdma-mapctl exec %s",
			    invocation->command->arguments);
	if (make_plan(&plan, invocation) == STATUS_OK) {
		if (plan.why.reason[0])
			report(&plan, invocation);
		else
			status = become_command(&plan);
	}
	env_free(&plan);
	return status;
}

#define GID_BY_HELP "select the GID only by index, or only by range"
#define TAKES_QUESTION (TAKES_JSON | TAKES_FILTERS | TAKES_EXPECT | TAKES_NEAR)

const struct command command_env = {
	.name = "env",
	.arguments = "CONSUMER TARGET...",
	.summary = "Print settings for nccl, ucx, nvshmem, libfabric, mooncake or perftest.",
	.options =
		(const struct command_option[]){
			{ "--plain", NULL, "print NAME=value lines, with no quotes", 0 },
			{ "--gid-by", "HOW", GID_BY_HELP, 0 },
			{ 0 },
		},
	.run = run_env,
	.min_arguments = 1,
	.max_arguments = ANY_NUMBER,
	.takes = TAKES_QUESTION,
};

const struct command command_exec = {
	.name = "exec",
	.arguments = "CONSUMER TARGET... -- COMMAND...",
	.summary = "Run a command with the settings that env prints.",
	.options = (const struct command_option[]){ { "--gid-by", "HOW", GID_BY_HELP, 0 }, { 0 } },
	.run = run_exec,
	.min_arguments = 1,
	.max_arguments = ANY_NUMBER,
	.takes = TAKES_QUESTION | TAKES_COMMAND,
	.usage_status = EXEC_OWN_FAILURE,
};
