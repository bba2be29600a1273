/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-mapctl lookup: prints the best answer, or all answers, for a local address or name. */
#include <stdlib.h>

#include "ctl/common/question.h"
#include "ctl/output/answers.h"

static int run(struct invocation *invocation)
{
	answer_list answers = { 0 };
	struct rdmamap_why why;

	if (question_check_given(invocation))
		return STATUS_BAD_INPUT;

	int status = source_load(&invocation->source, question_need(invocation));

	if (!status)
		status = question_lookup(invocation, option_value(invocation, "--all"), &answers,
					 &why);
	if (!status)
		status = output_answers(invocation, ROWS(&lookup_columns, answers), NULL, &why);
	free(answers.items);
	return status;
}

const struct command command_lookup = {
	.name = "lookup",
	.arguments = "TARGET",
	.summary = "Print the device, port and GID index behind a local address or name.",
	.options =
		(const struct command_option[]){ OPTION("--all", NULL, "every answer, best first"),
						 { 0 } },
	.columns = &lookup_columns,
	.run = run,
	.max_arguments = 1,
	.takes = TAKES_TARGETS | TAKES_ANSWER_OPTIONS | TAKES_EXPECT | TAKES_NEAR,
};
