/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes SGLang's table from GPU to card, and the settings of Mooncake, through which SGLang sends
 * by default. The table is an option of the command, and goes by CUDA's numbers for the GPUs.
 */
#include <stdio.h>
#include <strings.h>

#include "consumer/gpus.h"
#include "consumer/shared.h"
#include "util/json_writer.h"

#define TABLE "--disaggregation-ib-device"
#define BACKEND "--disaggregation-transfer-backend"
#define ONE_GPU_EACH "SGLANG_ONE_VISIBLE_DEVICE_PER_PROCESS"

/* SGLang takes the last value of an option, so the command is read from its end. */
static void read_option(struct environment *environment, char *const *word, const char *name)
{
	const size_t length = strlen(name);

	if (!*word)
		return;
	read_option(environment, word + 1, name);
	if (strncmp(*word, name, length) == 0 && (*word)[length] == '=')
		environment_add(environment, name, *word + length + 1, NULL, NULL);
	else if (strcmp(*word, name) == 0 && word[1])
		environment_add(environment, name, word[1], NULL, NULL);
}

static void read_settings(struct environment *environment, const struct job_start *start)
{
	mooncake_read_configuration(environment, start);
	if (!start->command)
		return;
	read_option(environment, start->command, TABLE);
	read_option(environment, start->command, BACKEND);
}

static void check_table_applies(struct job_plan *plan, const char *unclear)
{
	const char *backend = environment_text(plan->environment, BACKEND);
	const char *one_each = environment_text(plan->environment, ONE_GPU_EACH);

	if (unclear)
		plan_refuse(plan, REASON_CONFLICT,
			    "SGLang's table goes by the GPUs' numbers, but %s does not show which "
			    "GPU has which number. Select the GPUs by number in " GPUS_VISIBLE
			    " alone.",
			    unclear);
	if (one_each && strchr("1tTyY", *one_each))
		plan_refuse_inherited(plan, ONE_GPU_EACH, "give every GPU the card of GPU 0");
	if (backend && strcmp(backend, "nixl") == 0 && !plan_serves(plan, "ucx"))
		plan_refuse(plan, REASON_CONFLICT,
			    "With " BACKEND
			    " nixl, SGLang ignores the table and sends through UCX. "
			    "Give ucx as the consumer.");
}

static void set_table(struct job_plan *plan, const gpu_pointers *gpus)
{
	const struct host *host = plan->survey->host;
	const port_list *rails = &plan->rails.chosen;
	struct json_writer json = { .buffer = plan_add(plan, TABLE) };
	char key[24];

	json_begin_object(&json, NULL);
	for (size_t number = 0; number < gpus->count; number++) {
		snprintf(key, sizeof(key), "%zu", number);
		json_add_text(
			&json, key,
			rails->items[near_pick(host, gpus->items[number], 0, rails)].device->name);
	}
	json_end_object(&json);
	plan_add_word(plan, TABLE);
	plan_add_word(plan, buffer_text(json.buffer));
}

static void make_settings(struct job_plan *plan)
{
	struct job_gpus gpus =
		gpus_read(plan->survey->host, plan->environment, &plan->rails.failed);

	gpus_require(plan, &gpus);
	check_table_applies(plan, gpus.unclear_by);
	mooncake_set(plan);
	set_table(plan, &gpus.own);
	gpus_free(&gpus);
}

const struct consumer consumer_sglang = {
	.name = "sglang",
	.title = "SGLang",
	.variables = &mooncake_variables,
	.uses = IB_AND_ROCE,
	.read = read_settings,
	.turned_off_by = mooncake_turned_off_by,
	.excluded_by = mooncake_excluded_by,
	.plan = make_settings,
};
