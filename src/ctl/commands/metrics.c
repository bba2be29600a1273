/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-mapctl metrics: prints the state of the host and both daemons for Prometheus. */
#include "ctl/output/metrics.h"
#include "ctl/common/examine.h"
#include "ctl/output/prometheus.h"
#include "kernel/device_files.h"

/* These findings describe the process that runs doctor. Jobs have their own limits and devices. */
#define OF_THE_PROCESS "memlock-low,no-rdma-cm,no-libibverbs"

/* A missing device file is a fault of the host, unless this process has a container's /dev. */
static bool is_withheld(const struct source *source, const struct host_device *device)
{
	if (host_open_failed_with(device, ENOENT))
		return !(source->map.header->flags & SNAPSHOT_REPLAY) &&
		       !device_files_are_complete();
	return host_open_failed_with(device, EPERM) || host_open_failed_with(device, EACCES);
}

/* A device that is kept from this process is still a rail, but a job may or may not open it. */
static int survey_host(struct source *source, bool *is_access_unknown)
{
	source->with_activity = true;

	const int status = source_survey(source);

	if (status)
		return status;
	ARRAY_FOR_EACH(device, source->host.devices) {
		if (is_withheld(source, device)) {
			device->open_error[0] = '\0';
			*is_access_unknown = true;
		}
	}
	if (!*is_access_unknown)
		return STATUS_OK;
	survey_free(&source->survey);
	return survey_take(&source->survey, &source->host, &source->map) ? fail_out_of_memory()
									 : STATUS_OK;
}

/* Without variables, doctor reviews no job's settings. Returns false after a complaint. */
static bool examine(struct source *source, struct doctor_result *result, struct rails *rails)
{
	bool is_access_unknown = false;

	if (survey_host(source, &is_access_unknown) || examine_counters(source))
		return false;

	const struct doctor_input input = { .survey = &source->survey,
					    .unused_exclusions =
						    buffer_text(&source->unused_exclusions),
					    .is_here = source->is_here };

	buffer_add_text(&result->findings.ignored, OF_THE_PROCESS);

	int err = doctor_run(result, &input);

	if (!err && is_access_unknown)
		err = ARRAY_APPEND(result->skipped, "no-verbs-access");
	if (!err)
		err = rails_choose(rails, &source->survey, &rails_plain_question);
	if (!err && findings_ran_out_of_memory(&result->findings))
		err = -ENOMEM;
	if (err)
		complain("doctor cannot run: %s",
			 result->why.message[0] ? result->why.message : strerror(-err));
	return !err;
}

static int run(struct invocation *invocation)
{
	struct source *source = &invocation->source;
	struct doctor_result result = { 0 };
	struct rails rails = { 0 };
	struct buffer out = { 0 };

	source->about_daemon = true;

	const bool examined = examine(source, &result, &rails);

	if (!source->map.header)
		return source->bad_input || source->replay ? STATUS_BAD_INPUT : STATUS_NO_MAP;
	prometheus_single(&out, "rdmamap_sample_timestamp_seconds", "gauge",
			  "When these metrics were taken.", (double)time(NULL));
	metrics_write_map(&out, source);
	metrics_write_doctor(&out, examined ? &result : NULL, &rails);
	if (!source->replay)
		metrics_write_listend(&out, runtime_dir_of(source->directory));
	rails_free(&rails);
	doctor_result_free(&result);
	return print_buffer(&out, STATUS_OK);
}

const struct command command_metrics = {
	.name = "metrics",
	.arguments = "",
	.summary = "Print metrics in the Prometheus text format.",
	.run = run,
};
