/* SPDX-License-Identifier: BSD-2-Clause */
/* The record command, which prints the host as a recording. */
#include <time.h>

#include "ctl/common/command.h"
#include "host/recording.h"
#include "scan/vpd.h"

static int run(struct invocation *invocation)
{
	invocation->source.with_activity = true;

	struct host *host = &invocation->source.host;
	const int status = source_load(&invocation->source, SOURCE_RECORD);
	const time_t now = time(NULL);
	struct buffer out = { 0 };
	struct tm parts;

	if (status)
		return status;
	if (invocation->source.is_here)
		scan_vpd(host);
	if (!(invocation->source.map.header->flags & SNAPSHOT_REPLAY))
		strftime(host->recorded_at, sizeof(host->recorded_at), "%FT%TZ",
			 gmtime_r(&now, &parts));
	recording_write(host, &out, true);
	return print_buffer(&out, STATUS_OK);
}

const struct command command_record = {
	.name = "record",
	.arguments = "> FILE",
	.summary = "Print the host as JSON, for --replay, compare and bug reports.",
	.run = run,
	.takes = TAKES_JSON,
};
