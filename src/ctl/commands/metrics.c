/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-mapctl metrics: prints the state of the ports and both daemons in Prometheus' text format.
 */
#include <stdio.h>
#include <string.h>

#include "ctl/common/command.h"
#include "ctl/common/listend_report.h"
#include "query/fields.h"
#include "query/health.h"
#include "snapshot/reason.h"
#include "snapshot/runtime.h"
#include "util/array.h"
#include "util/buffer.h"
#include "util/clock.h"
#include "util/text.h"

struct prometheus_label {
	const char *name;
	const char *value; /* any text */
};

/* @type is "gauge" or "counter". The samples of a family must follow it without a break. */
static void prometheus_family(struct buffer *out, const char *name, const char *type,
			      const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_value(struct buffer *out, const char *value)
{
	char valid[1024];

	for (const char *at = text_escape(valid, sizeof(valid), value, TEXT_PRINTABLE); *at; at++) {
		if (*at == '"' || *at == '\\')
			buffer_add(out, "\\", 1);
		buffer_add(out, at, 1);
	}
}

static void prometheus_sample(struct buffer *out, const char *name,
			      const struct prometheus_label *labels, size_t count, double value)
{
	buffer_add_text(out, name);
	for (size_t i = 0; i < count; i++) {
		buffer_printf(out, "%c%s=\"", i ? ',' : '{', labels[i].name);
		write_value(out, labels[i].value);
		buffer_add_text(out, i + 1 < count ? "\"" : "\"}");
	}
	buffer_printf(out, " %.15g\n", value);
}

/* Writes a family that has one sample and no label. */
static void prometheus_single(struct buffer *out, const char *name, const char *type,
			      const char *help, double value)
{
	prometheus_family(out, name, type, help);
	prometheus_sample(out, name, NULL, 0, value);
}

static int64_t items_in_state(const struct json_object *port, const char *key, const char *state)
{
	const struct json_object *item;
	int64_t count = 0;

	for (size_t i = 0; (item = listeners_item(port, key, i)); i++)
		count += !strcmp(listeners_text(item, "state"), state);
	return count;
}

static int64_t inner_number(const struct json_object *port, const char *key, const char *inner)
{
	return listeners_number(json_object_object_get(port, key), inner);
}

static const struct family {
	const char *name;
	const char *type;
	const char *help;
	const char *key;
	/* The members below are for a family that has a third label. */
	const char *label;
	const char *values[3];
	int64_t (*count)(const struct json_object *port, const char *key, const char *value);
} families[] = {
	{ .name = "rdmamap_listend_handed_over_total",
	  .type = "counter",
	  .help = "Requests that a worker adopted.",
	  .key = "handed_over" },
	{ .name = "rdmamap_listend_queued_total",
	  .type = "counter",
	  .help = "Requests that had to wait for a worker.",
	  .key = "queued" },
	{ .name = "rdmamap_listend_reassigned_total",
	  .type = "counter",
	  .help = "Times that a request was taken back from a worker.",
	  .key = "reassigned" },
	{ .name = "rdmamap_listend_waiting",
	  .type = "gauge",
	  .help = "Requests that wait for a worker now.",
	  .key = "waiting" },
	{ "rdmamap_listend_rejected_total",
	  "counter",
	  "Requests that rdma-listend rejected.",
	  "rejections",
	  "reason",
	  { "no-worker", "queue-full", "failed" },
	  inner_number },
	{ "rdmamap_listend_listens",
	  "gauge",
	  "Kernel listens behind the port.",
	  "listens",
	  "state",
	  { "listening", "waiting", "failed" },
	  items_in_state },
	{ "rdmamap_listend_workers",
	  "gauge",
	  "Workers that have joined the port.",
	  "workers",
	  "state",
	  { "ready", "stalled" },
	  items_in_state },
};

static void write_port(struct buffer *out, const struct family *family,
		       const struct json_object *port)
{
	struct prometheus_label labels[] = { { "protocol", listeners_text(port, "protocol") },
					     { "port", listeners_text(port, "port") },
					     { family->label, NULL } };

	if (!family->label)
		prometheus_sample(out, family->name, labels, 2,
				  (double)listeners_number(port, family->key));
	for (size_t i = 0; i < ARRAY_SIZE(family->values) && family->values[i]; i++) {
		labels[2].value = family->values[i];
		prometheus_sample(out, family->name, labels, 3,
				  (double)family->count(port, family->key, family->values[i]));
	}
}

/* If rdma-listend does not answer, this writes only rdmamap_listend_up. */
static void write_listend(struct buffer *out, const char *runtime_dir)
{
	struct buffer text = { 0 };
	struct json_object *report = listeners_fetch(runtime_dir, &text, &(struct error){ "" });
	const struct json_object *port;

	prometheus_single(out, "rdmamap_listend_up", "gauge", "Whether rdma-listend answers.",
			  report != NULL);
	for (size_t i = 0; report && i < ARRAY_SIZE(families); i++) {
		prometheus_family(out, families[i].name, families[i].type, families[i].help);
		for (size_t j = 0; (port = listeners_item(report, "ports", j)); j++)
			write_port(out, &families[i], port);
	}
	json_object_put(report);
	buffer_free(&text);
}

static double port_active(const struct host_port *port)
{
	return host_port_is_active(port);
}

static double port_state(const struct host_port *port)
{
	return port->state;
}

static double table_entries(const struct host_port *port)
{
	return (double)port->gids.count;
}

static double table_size(const struct host_port *port)
{
	return port->gid_table_size;
}

static const struct port_metric {
	const char *name;
	const char *help;
	double (*value)(const struct host_port *port); /* negative if unknown */
} port_metrics[] = {
	{ "rdmamap_port_active", "Whether the port is active.", port_active },
	{ "rdmamap_port_state", "1 down, 2 init, 3 armed, 4 active, 5 active-defer.", port_state },
	{ "rdmamap_gid_table_entries", "Entries in use, by every namespace.", table_entries },
	{ "rdmamap_gid_table_size", "Entries that the GID table has room for.", table_size },
};

static void write_ports(struct buffer *out, const struct host *host,
			const struct port_metric *metric)
{
	prometheus_family(out, metric->name, "gauge", metric->help);
	ARRAY_FOR_EACH(device, host->devices) {
		ARRAY_FOR_EACH(port, device->ports) {
			char number[16];
			const struct prometheus_label labels[] = {
				{ "device", device->name },
				{ "port", number },
				{ "transport", rdmamap_transport_name(port->transport) },
			};

			snprintf(number, sizeof(number), "%d", port->number);
			if (metric->value(port) >= 0 && !device->management_only)
				prometheus_sample(out, metric->name, labels, ARRAY_SIZE(labels),
						  metric->value(port));
		}
	}
}

/* An address can have several answers on one port, but a series may appear only once. */
static bool is_best_of_its_series(const struct snapshot *map, const struct rdmamap_answer *answer)
{
	const struct lookup same = { .address = answer_address(answer),
				     .scope = answer->ifindex,
				     .filter = { .flags = LOOKUP_EVERYTHING,
						 .device =
							 answer->device[0] ? answer->device : NULL,
						 .port = answer->port } };

	return lookup_best(map, &same) == answer;
}

/* Addresses without RDMA are left out, since a container host has thousands of them. */
static bool is_of_interest(const struct rdmamap_answer *answer)
{
	return answer->address[0] && answer_reason(answer) != REASON_NO_RDMA_DEVICE &&
	       answer_reason(answer) != REASON_LOOPBACK;
}

static void write_addresses(struct buffer *out, const struct snapshot *map, bool with_state)
{
	static const char *const names[] = { "address", "netdev", "device",
					     "port",	"state",  "reason" };
	const char *metric = with_state ? "rdmamap_address_state" : "rdmamap_address_active";

	prometheus_family(out, metric, "gauge",
			  with_state ? "1, with the state as a label."
				     : "Whether the address is active on the port.");
	LOOKUP_FOR_EACH(answer, map, &lookup_everything) {
		struct prometheus_label labels[ARRAY_SIZE(names)];
		char values[ARRAY_SIZE(names)][FIELD_TEXT_SIZE];

		if (!is_of_interest(answer) || !is_best_of_its_series(map, answer))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			labels[i] = (struct prometheus_label){
				names[i], field_text(field_find(names[i]), answer, values[i])
			};
		prometheus_sample(out, metric, labels, ARRAY_SIZE(names) - (with_state ? 0 : 2),
				  with_state || answer_is_active(answer));
	}
}

static void write_daemon(struct buffer *out, const struct snapshot *map,
			 const struct status_page *page)
{
	const struct status_counters *counters = &page->counters;

	prometheus_single(out, "rdmamap_map_generation", "gauge", "Maps that this daemon has made.",
			  (double)map->header->generation);
	prometheus_single(out, "rdmamap_failovers_total", "counter",
			  "Changes of a bond's active member.", (double)counters->failovers);
	prometheus_single(out, "rdmamap_netlink_overruns_total", "counter",
			  "Times that the kernel dropped events.", (double)counters->overruns);
	prometheus_single(out, "rdmamap_scans_total", "counter", "Scans of the kernel.",
			  (double)counters->scans);
	prometheus_single(out, "rdmamap_failed_scans_total", "counter", "Scans that failed.",
			  (double)counters->failed_scans);
	prometheus_single(out, "rdmamap_last_rebuild_seconds", "gauge",
			  "Time that the last scan and build took.",
			  (double)counters->last_rebuild_ns / SECOND);
	prometheus_single(out, "rdmamap_rebuild_seconds_total", "counter",
			  "Time that all scans and builds took.",
			  (double)counters->total_rebuild_ns / SECOND);
	prometheus_single(out, "rdmamap_behind_seconds", "gauge",
			  "Age of the oldest change that the map lacks.",
			  (double)status_lag(page) / SECOND);
	prometheus_single(out, "rdmamap_times_behind_total", "counter",
			  "Times that the map fell a second behind.", (double)page->times_behind);
	prometheus_single(out, "rdmamap_device_reads_total", "counter",
			  "Times that an RDMA device was read.", (double)page->device_reads);
}

static int run(struct invocation *invocation)
{
	const struct source *source = &invocation->source;

	invocation->source.about_daemon = true;

	const int status = source_load(&invocation->source, SOURCE_HOST);
	struct buffer out = { 0 };

	if (status)
		return status;
	prometheus_single(&out, "rdmamap_daemon_up", "gauge", "Whether a daemon made the map.",
			  source->page != NULL);
	prometheus_single(&out, "rdmamap_replay", "gauge", "Whether the map is of a recorded host.",
			  (source->map.header->flags & SNAPSHOT_REPLAY) != 0);
	prometheus_single(&out, "rdmamap_map_age_seconds", "gauge",
			  "Time since the map last changed.",
			  health_of(&source->map, source->page).age);
	if (source->page)
		write_daemon(&out, &source->map, source->page);
	for (size_t i = 0; i < ARRAY_SIZE(port_metrics); i++)
		write_ports(&out, &source->host, &port_metrics[i]);
	write_addresses(&out, &source->map, false);
	write_addresses(&out, &source->map, true);
	if (!source->replay)
		write_listend(&out, runtime_dir_of(source->directory));
	return print_buffer(&out, STATUS_OK);
}

const struct command command_metrics = {
	.name = "metrics",
	.arguments = "",
	.summary = "Print metrics in the Prometheus text format.",
	.run = run,
};
