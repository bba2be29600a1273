/* SPDX-License-Identifier: BSD-2-Clause */
/* The command compare: gives files to the engine in src/cluster/, and prints what it concludes. */
#include <stdio.h>

#include "cluster/cluster.h"
#include "ctl/output/findings.h"
#include "ctl/output/writer.h"
#include "util/text.h"

/* A matrix that would be wider than this has numbers over its columns, in place of names. */
#define MAX_MATRIX_WIDTH 96

enum host_column {
	HOST_NAME,
	HOST_FILE,
	HOST_ACTIVE_PORTS,
};

static void fill_host(struct cell *cell)
{
	const struct cluster_host *host = cell->row;

	if (cell->column == HOST_ACTIVE_PORTS)
		cell_number(cell, host->active_ports);
	else
		buffer_add_text(&cell->text, cell->column == HOST_NAME ? host->name : host->file);
}

static const struct description host_rows = {
	.columns =
		(const struct column[]){
			[HOST_NAME] = { .name = "name" },
			[HOST_FILE] = { .name = "file" },
			[HOST_ACTIVE_PORTS] = { .name = "active_ports", .type = COLUMN_NUMBER },
			{ 0 },
		},
	.fill = fill_host,
};

enum result_column {
	RESULT_NAME,
	RESULT_FILE,
	RESULT_PATHS,
	RESULT_FAILED,
};

static void fill_result(struct cell *cell)
{
	const struct cluster_result *result = cell->row;

	if (cell->column == RESULT_PATHS)
		cell_number(cell, (int64_t)result->paths);
	else if (cell->column == RESULT_FAILED)
		cell_number(cell, (int64_t)result->failed);
	else
		buffer_add_text(&cell->text,
				cell->column == RESULT_NAME ? result->name : result->file);
}

static const struct description result_rows = {
	.columns =
		(const struct column[]){
			[RESULT_NAME] = { .name = "name" },
			[RESULT_FILE] = { .name = "file" },
			[RESULT_PATHS] = { .name = "paths", .type = COLUMN_NUMBER },
			[RESULT_FAILED] = { .name = "failed", .type = COLUMN_NUMBER },
			{ 0 },
		},
	.fill = fill_result,
};

static void write_json(struct buffer *out, const struct cluster_summary *summary,
		       const struct findings *findings)
{
	struct json_writer json = json_begin_document(out);

	findings_write_json(&json, findings);
	findings_write_notes_json(&json, findings);
	findings_write_skipped_json(&json, &summary->skipped);
	writer_json(&json, "hosts", ROWS(&host_rows, summary->hosts));
	writer_json(&json, "results", ROWS(&result_rows, summary->results));
	json_end_document(&json);
}

static bool needs_numbers(const struct cluster_matrix *matrix)
{
	size_t width = 0;

	for (size_t i = 0; i < matrix->count; i++)
		width += strlen(matrix->names[i]) + 2;
	/* The first column is about as wide as the average of the others. */
	return matrix->count && width + width / matrix->count > MAX_MATRIX_WIDTH;
}

static void fill_paths(struct cell *cell, const struct cluster_cell *counts)
{
	const char *mark = counts->is_unconfirmed ? "?" : "";

	if (!counts->paths) {
		cell->colour = COLOUR_DIM;
	} else if (!counts->failed) {
		cell->colour = counts->is_unconfirmed ? COLOUR_YELLOW : COLOUR_GREEN;
		buffer_printf(&cell->text, "ok%s", mark);
	} else {
		cell->colour = counts->failed == counts->paths ? COLOUR_RED : COLOUR_YELLOW;
		buffer_printf(&cell->text, "%zu/%zu%s", counts->paths - counts->failed,
			      counts->paths, mark);
	}
}

static void fill_matrix(struct cell *cell)
{
	const struct cluster_matrix *matrix = cell->context;
	const size_t row = (size_t)((const char *const *)cell->row - matrix->names);

	if (cell->column)
		fill_paths(cell, &matrix->cells[row][cell->column - 1]);
	else if (needs_numbers(matrix))
		buffer_printf(&cell->text, "%2zu %s", row + 1, matrix->names[row]);
	else
		buffer_add_text(&cell->text, matrix->names[row]);
}

static void write_matrix(struct buffer *out, const struct cluster_summary *summary)
{
	const struct cluster_matrix *matrix = &summary->matrix;
	struct column columns[CLUSTER_MATRIX_HOSTS + 2] = { { "from", .title = "FROM\\TO" } };
	const struct description description = { .columns = columns, .fill = fill_matrix };
	const struct rows rows = { &description, matrix->names, sizeof(*matrix->names),
				   matrix->count, .context = matrix };
	char numbers[CLUSTER_MATRIX_HOSTS][24];

	for (size_t i = 0; i < matrix->count; i++) {
		snprintf(numbers[i], sizeof(numbers[i]), "%zu", i + 1);
		columns[i + 1].name = numbers[i];
		columns[i + 1].title = needs_numbers(matrix) ? numbers[i] : matrix->names[i];
	}
	writer_table(out, &rows);
	if (summary->failed_paths)
		buffer_printf(out, "N/M: N of M paths work. -: no path was tried.%s\n",
			      matrix->omits_crossings
				      ? " Paths between unjoined rails are left out."
				      : "");
	if (matrix->has_unconfirmed)
		buffer_add_text(out, "?: some of these paths were not fully tested; see below.\n");
	buffer_add_text(out, "\n");
}

/* Appends, for example, " across 3 hosts". */
static void add_count(struct buffer *out, const char *before, size_t count, const char *noun,
		      const char *after)
{
	buffer_printf(out, "%s%zu %s%s%s", before, count, noun, count == 1 ? "" : "s", after);
}

/* Writes the part of the last line that says how much was compared. */
static void write_scope(struct buffer *scope, const struct cluster_summary *summary)
{
	if (summary->hosts.count)
		add_count(scope, " across ", summary->hosts.count, "host",
			  summary->results.count ? " and" : "");
	if (summary->results.count) {
		add_count(scope, " in ", summary->paths, "path", "");
		add_count(scope, " from ", summary->results.count, "host", "");
	}
	if (summary->unconfirmed_paths)
		add_count(scope, "; ", summary->unconfirmed_paths, "path", " not tested over RDMA");
	if (summary->uncompared_rails)
		add_count(scope, "; ", summary->uncompared_rails, "rail", " not compared");
}

/* "No findings" would mislead unless every rail was compared or tested. */
static const char *describe_success(const struct cluster_summary *summary)
{
	if (summary->hosts.count == 1 && !summary->results.count)
		return "Nothing to compare";
	if (summary->unconfirmed_paths || summary->has_left_out_ports)
		return "Nothing failed";
	return summary->uncompared_rails ? "No differences in what was compared" : "No findings";
}

static void write_text(struct buffer *out, const struct cluster_summary *summary,
		       const struct findings *findings)
{
	struct buffer scope = { 0 };

	if (summary->matrix.count)
		write_matrix(out, summary);
	write_scope(&scope, summary);
	findings_write_text(out, findings, describe_success(summary), buffer_text(&scope));
	out->failed |= scope.failed;
	buffer_free(&scope);
}

static int join_subnets(struct cluster *cluster, const char *list)
{
	for (char text[128]; text_list_next_word(&list, text, sizeof(text));) {
		struct range range;

		if (!range_parse(&range, text))
			return fail(STATUS_BAD_INPUT,
				    "--subnet needs a range such as 10.8.0.0/16, not \"%s\"", text);
		if (cluster_join_subnet(cluster, &range))
			return fail_out_of_memory();
	}
	return STATUS_OK;
}

/* Names every bad file, and returns an exit status. */
static int load_files(struct cluster *cluster, const struct invocation *invocation)
{
	struct cluster_files notes = { 0 };
	const int err = cluster_load_files(cluster, invocation->arguments.items,
					   invocation->arguments.count, &notes);

	ARRAY_FOR_EACH(file, notes.bad)
		if (file->source.line)
			complain("%s:%zu: %s", file->source.path, file->source.line,
				 file->error.text);
		else
			complain("%s: %s", file->source.path, file->error.text);
	free(notes.bad.items);
	if (!err && notes.banners)
		complain("note: skipped the text before the JSON in %zu file%s, such as %s. If "
			 "that text is another host's error, that host was not compared.",
			 notes.banners, notes.banners == 1 ? "" : "s", notes.first_banner);
	if (err && !notes.bad.count)
		return fail_out_of_memory();
	if (err)
		return err == -EINVAL ? STATUS_BAD_INPUT : STATUS_NO_MAP;
	return STATUS_OK;
}

static int compare(struct cluster *cluster, struct findings *findings,
		   const struct invocation *invocation)
{
	struct buffer out = { 0 };
	int status = STATUS_OK;

	ARRAY_FOR_EACH(option, invocation->options)
		if (!status && strcmp(option->name, "--subnet") == 0)
			status = join_subnets(cluster, option->value);
	if (!status)
		status = load_files(cluster, invocation);
	if (status)
		return status;

	const struct cluster_summary *summary = cluster_run(cluster, findings);

	(invocation->json ? write_json : write_text)(&out, summary, findings);
	status = findings_finish(findings, &out);
	if (!invocation->json)
		findings_complain_of_skipped(
			"these checks skipped some hosts, whose recordings lack the data: ",
			&summary->skipped, "");
	return status;
}

static int run(struct invocation *invocation)
{
	struct findings findings = { 0 };
	struct config config = { 0 };
	struct error error;
	int status = findings_start(&findings, invocation, cluster_finding_ids());

	if (!status && config_load(&config, NULL, true, &error))
		status = fail(STATUS_BAD_INPUT, "%s", error.text);
	if (!status) {
		struct cluster *cluster = cluster_new(&config);

		status = cluster ? compare(cluster, &findings, invocation) : fail_out_of_memory();
		cluster_free(cluster);
	}
	findings_free(&findings);
	config_free(&config);
	return status;
}

static void list_ids(struct buffer *words)
{
	findings_list_ids(words, cluster_finding_ids());
}

const struct command command_compare = {
	.name = "compare",
	.arguments = "FILE...",
	.summary = "Find the odd host or port in a cluster's recordings or ping results.",
	.options =
		(const struct command_option[]){
			OPTION("--subnet", "RANGE", "treat this routed range as one subnet",
			       .repeats = true),
			FINDINGS_IGNORE_OPTION(list_ids),
			{ 0 },
		},
	.run = run,
	.min_arguments = 1,
	.max_arguments = ANY_NUMBER,
	.takes = TAKES_JSON,
	.refuses = "--runtime-dir,--direct,--replay",
	.because = "it reads only the files that are its arguments (rdma-mapctl record writes one)",
	.others.names = OFFER_FILES,
};
