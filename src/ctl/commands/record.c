/* SPDX-License-Identifier: BSD-2-Clause */
/* The record command, which prints the host as a recording. */
#include "ctl/common/examine.h"
#include "host/recording.h"

static int run(struct invocation *invocation)
{
	invocation->source.with_activity = true;

	const int status = source_load(&invocation->source, SOURCE_RECORD);
	struct buffer out = { 0 };

	if (status)
		return status;
	examine_for_recording(&invocation->source);
	recording_write(&invocation->source.host, &out, true);
	return print_buffer(&out, STATUS_OK);
}

const struct command command_record = {
	.name = "record",
	.arguments = "> FILE",
	.summary = "Print the host as JSON, for --replay, compare and bug reports.",
	.run = run,
	.takes = TAKES_JSON,
};
