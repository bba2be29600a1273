/* SPDX-License-Identifier: BSD-2-Clause */
/* The doctor command: it loads the host, runs the engine in src/doctor/ and prints the findings. */
#include "doctor/doctor.h"

#include <unistd.h>

#include "ctl/common/question.h"
#include "ctl/output/findings.h"

static void write_json(struct buffer *out, const struct doctor_result *result)
{
	struct json_writer json = json_begin_document(out);

	findings_write_json(&json, &result->findings);
	findings_write_notes_json(&json, &result->findings);
	if (result->lost_rails.count) {
		json_begin_array(&json, "lost_rails");
		ARRAY_FOR_EACH(name, result->lost_rails)
			json_add_text(&json, NULL, buffer_text(name));
		json_end_array(&json);
	}
	findings_write_skipped_json(&json, &result->skipped);
	json_end_document(&json);
}

static void write_text(struct buffer *out, const struct doctor_result *result,
		       const struct source *source)
{
	const bool is_replay = source->map.header->flags & SNAPSHOT_REPLAY;

	findings_write_text(out, &result->findings, "No findings",
			    is_replay ? " on the recorded host" : "");
	if (!source->host.has_details)
		buffer_add_text(out, "Routing rules and ARP settings are not in this map, and were "
				     "not checked.\n");
	if (source->host.own_providers)
		buffer_add_text(out, "The static rdma-mapctl has its own libibverbs providers, so "
				     "the host's were not\n"
				     "checked. To check them, run ibv_devinfo.\n");
}

static int examine(struct invocation *invocation, struct doctor_result *result)
{
	struct source *source = &invocation->source;
	int64_t expected = 0;
	int status = option_number(invocation, "--expect", 1, INT32_MAX, &expected);

	source->with_activity = true;
	if (!status)
		status = source_survey(source);
	if (status)
		return status;

	const struct doctor_input input = { .survey = &source->survey,
					    .variables = environ,
					    .unused_exclusions =
						    buffer_text(&source->unused_exclusions),
					    .expected_rails = (int32_t)expected,
					    .is_here = source->is_here };
	const int err = doctor_run(result, &input);

	if (result->bad_file.text[0])
		return fail(STATUS_BAD_INPUT, "%s", result->bad_file.text);
	return err ? question_failure(err, &result->why) : STATUS_OK;
}

static int print(const struct invocation *invocation, struct doctor_result *result)
{
	struct buffer out = { 0 };

	if (invocation->json)
		write_json(&out, result);
	else
		write_text(&out, result, &invocation->source);

	const int status = findings_finish(&result->findings, &out);

	if (!invocation->json)
		findings_complain_of_skipped("not checked, for lack of data: ", &result->skipped,
					     ". See rdma-mapctl-doctor(8).");
	return status;
}

static int run(struct invocation *invocation)
{
	struct doctor_result result = { 0 };
	int status = findings_start(&result.findings, invocation, doctor_ids);

	if (!status)
		status = examine(invocation, &result);
	if (!status)
		status = print(invocation, &result);
	doctor_result_free(&result);
	return status;
}

static void list_ids(struct buffer *words)
{
	findings_list_ids(words, doctor_ids);
}

const struct command command_doctor = {
	.name = "doctor",
	.arguments = "",
	.summary = "Find what is set up wrongly on this host, and say how to fix it.",
	.options = (const struct command_option[]){ FINDINGS_IGNORE_OPTION(list_ids),
						    OPTION("--strict", NULL,
							   "exit with 1 for a note too"),
						    { 0 } },
	.run = run,
	.takes = TAKES_JSON | TAKES_EXPECT,
};
