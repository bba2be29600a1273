/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-mapctl listeners: the shared ports of rdma-listend, with their listens and workers. */
#include "ctl/common/command.h"
#include "ctl/common/listend_report.h"
#include "ctl/output/writer.h"
#include "util/text.h"

/* The names are keys in rdma-listend's report. The first column is always the shared port. */
static const struct column port_columns[] = {
	{ .name = "port" },	   { .name = "protocol" }, { .name = "name" },
	{ .name = "handed_over" }, { .name = "queued" },   { .name = "waiting" },
	{ .name = "reassigned" },  { .name = "rejected" }, { 0 },
};

static const struct column listen_columns[] = {
	{ .name = "port" },
	{ .name = "address", .title = "LISTEN" },
	{ .name = "netdev" },
	{ .name = "device" },
	{ .name = "state" },
	{ .name = "message", .title = "WHY" },
	{ 0 },
};

static const struct column worker_columns[] = {
	{ .name = "port" },
	{ .name = "pid", .title = "WORKER" },
	{ .name = "uid", .title = "USER" },
	{ .name = "device" },
	{ .name = "device_port" },
	{ .name = "netdev" },
	{ .name = "subnet" },
	{ .name = "state" },
	{ .name = "handed_over" },
	{ 0 },
};

struct listener_row {
	const struct json_object *port;
	const struct json_object *item; /* a listen or a worker of that port, or the port again */
};

static enum colour state_colour(const char *state)
{
	if (strcmp(state, "listening") == 0 || strcmp(state, "ready") == 0)
		return COLOUR_GREEN;
	return strcmp(state, "waiting") == 0 ? COLOUR_YELLOW : COLOUR_RED;
}

static void fill(struct cell *cell)
{
	const struct listener_row *row = cell->row;
	const struct column *columns = cell->context;
	const char *key = columns[cell->column].name;
	char value[512];

	text_unescape(value, sizeof(value),
		      listeners_text(cell->column ? row->item : row->port, key));
	buffer_add_text(&cell->text, value);
	if (strcmp(key, "state") == 0)
		cell->colour = state_colour(value);
}

/* Writes a row for each item of each port's array @key, or for each port if @key is NULL. */
static void write_table(struct buffer *out, const struct json_object *report, const char *key,
			const struct column *columns)
{
	const struct description description = { .columns = columns, .fill = fill };
	ARRAY(struct listener_row) rows = { 0 };
	const struct json_object *port;
	const struct json_object *item;

	for (size_t i = 0; (port = listeners_item(report, "ports", i)); i++) {
		if (!key)
			out->failed |= ARRAY_APPEND(rows, { port, port }) != 0;
		for (size_t j = 0; key && (item = listeners_item(port, key, j)); j++)
			out->failed |= ARRAY_APPEND(rows, { port, item }) != 0;
	}
	if (out->length)
		buffer_add_text(out, "\n");
	writer_table(out, ROWS(&description, rows, .context = columns));
	free(rows.items);
}

static int run(struct invocation *invocation)
{
	struct buffer out = { 0 };
	struct error error;
	struct json_object *report =
		listeners_fetch(runtime_dir_of(invocation->source.directory), &out, &error);

	if (!report) {
		buffer_free(&out);
		return fail(STATUS_NO_MAP, "%s", error.text);
	}
	if (invocation->json) {
		buffer_add_text(&out, "\n");
	} else {
		buffer_clear(&out);
		write_table(&out, report, NULL, port_columns);
		write_table(&out, report, "listens", listen_columns);
		write_table(&out, report, "workers", worker_columns);
	}
	json_object_put(report);
	return print_buffer(&out, STATUS_OK);
}

const struct command command_listeners = {
	.name = "listeners",
	.arguments = "",
	.summary = "Show rdma-listend's shared ports, with their addresses and workers.",
	.run = run,
	.takes = TAKES_JSON,
	.refuses = "--replay",
	.because = "it asks a running rdma-listend",
};
