/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts a map's answers, and writes the state of the map and its daemon as JSON. */
#include "query/health.h"

#include <stdio.h>

#include "snapshot/lookup.h"
#include "snapshot/runtime.h"

struct health health_of(const struct snapshot *snapshot, const struct status_page *page)
{
	const int64_t age = clock_read(CLOCK_REALTIME) - snapshot->header->built_at;
	const char *maker = snapshot->header->flags & SNAPSHOT_REPLAY ? "replay" : "scan";
	struct health health = {
		.source = page ? "daemon" : maker,
		.age = age > 0 ? (double)age / SECOND : 0,
	};

	LOOKUP_FOR_EACH(answer, snapshot, &lookup_everything) {
		health.answers += answer->device[0] != '\0';
		health.unmapped += answer->device[0] == '\0';
		health.active += answer_is_active(answer);
	}
	return health;
}

static void write_daemon(struct json_writer *json, const struct status_page *page)
{
	const struct status_counters *counters = &page->counters;
	char version[sizeof(page->version) + 1];

	snprintf(version, sizeof(version), "%.*s", (int)sizeof(page->version), page->version);
	json_begin_object(json, "daemon");
	json_add_text(json, "version", version);
	json_add_number(json, "pid", page->owner & FUTEX_TID_MASK);
	json_add_number(json, "started_at", page->started_at / SECOND);
	json_add_bool(json, "polling", page->polling);
	json_add_number(json, "scans", (int64_t)counters->scans);
	json_add_number(json, "failed_scans", (int64_t)counters->failed_scans);
	json_add_number(json, "interrupted_dumps", (int64_t)counters->interrupted_dumps);
	json_add_number(json, "overruns", (int64_t)counters->overruns);
	json_add_number(json, "failovers", (int64_t)counters->failovers);
	json_add_real(json, "last_rebuild_seconds", (double)counters->last_rebuild_ns / SECOND);
	json_add_real(json, "behind_seconds", (double)status_lag(page) / SECOND);
	json_add_number(json, "times_behind", (int64_t)page->times_behind);
	json_add_number(json, "device_reads", (int64_t)page->device_reads);
	json_end_object(json);
}

void health_write_json(struct json_writer *json, const struct snapshot *snapshot,
		       const struct status_page *page)
{
	const struct health health = health_of(snapshot, page);

	json_add_text(json, "source", health.source);
	json_add_bool(json, "replay", snapshot->header->flags & SNAPSHOT_REPLAY);
	json_add_bool(json, "synthetic", snapshot->header->flags & SNAPSHOT_SYNTHETIC);
	json_add_number(json, "generation", (int64_t)snapshot->header->generation);
	json_add_real(json, "age_seconds", health.age);
	json_add_number(json, "answers", health.answers);
	json_add_number(json, "active", health.active);
	json_add_number(json, "unmapped", health.unmapped);
	if (page)
		write_daemon(json, page);
	else
		json_add_null(json, "daemon");
}
