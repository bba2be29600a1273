/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-mapctl wait: blocks until a target has an active answer, and prints it. */
#include <poll.h>
#include <stdlib.h>

#include "ctl/common/question.h"
#include "ctl/output/answers.h"
#include "util/clock.h"

#define FOREVER INT64_MAX

/* Returns false at the deadline. */
static bool await_change(struct rdmamap_watch *watch, int64_t deadline)
{
	struct pollfd readable = { .fd = rdmamap_watch_fd(watch), .events = POLLIN };

	for (int64_t left; (left = deadline - clock_now()) > 0;) {
		const int64_t milliseconds = left / MILLISECOND + 1;

		if (poll(&readable, 1, milliseconds > INT32_MAX ? INT32_MAX : (int)milliseconds) >
			    0 &&
		    rdmamap_watch_read(watch) > 0)
			return true;
	}
	return false;
}

/* This also waits for a daemon to start. If there is none at the deadline, the status is 3. */
static int wait_until(struct invocation *invocation, struct rdmamap_watch *watch, int64_t deadline)
{
	answer_list answers = { 0 };
	struct rdmamap_why why = { 0 };
	struct error error;
	int status;

	for (bool last = invocation->source.replay != NULL;;
	     last = !await_change(watch, deadline)) {
		answers.count = 0;
		status = source_reload(&invocation->source, &error);
		if (status == STATUS_BAD_INPUT || (status && last)) {
			complain("%s", error.text);
			break;
		}
		if (status)
			continue;
		status = question_lookup(invocation, false, &answers, &why);
		if (status)
			break;
		if (last || !why.reason[0]) {
			status = output_answers(invocation, ROWS(&lookup_columns, answers), NULL,
						&why);
			break;
		}
	}
	free(answers.items);
	return status;
}

static int run(struct invocation *invocation)
{
	int64_t timeout = -1;

	if (question_check_given(invocation) || option_seconds(invocation, "--timeout", &timeout))
		return STATUS_BAD_INPUT;

	const int64_t deadline = timeout < 0 ? FOREVER : clock_now() + timeout;
	int status = source_watch(&invocation->source);

	if (!status)
		status = wait_until(invocation, invocation->source.watch, deadline);
	if (status == STATUS_NO_ANSWER && !invocation->json && !invocation->source.replay)
		complain("timed out after %s s", option_value(invocation, "--timeout"));
	return status;
}

static const struct command_option options[] = {
	OPTION("--timeout", "S", "give up after S seconds"),
	{ 0 },
};

const struct command command_wait = {
	.name = "wait",
	.arguments = "TARGET",
	.summary = "Block until a target has an active answer.",
	.options = options,
	.columns = &lookup_columns,
	.run = run,
	.max_arguments = 1,
	.takes = TAKES_TARGETS | TAKES_ANSWER_OPTIONS | TAKES_EXPECT,
};
