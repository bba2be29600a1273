/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-mapctl explain: prints each step from a target to its port, and why that answer is best. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "ctl/common/question.h"
#include "ctl/output/writer.h"
#include "diag/drift.h"
#include "diag/ranking.h"
#include "diag/trace.h"
#include "query/fields.h"
#include "util/text.h"

#define MAX_OTHERS_SHOWN 24

struct explanation {
	struct stack stack;
	answer_list answers;
	struct rdmamap_why why;
	struct trace trace;
	struct ip_address address; /* if the target is one */
	owner_list candidates;	   /* who may hold the entry that the GID index drifted from */
};

static void trace_nothing(struct explanation *explanation, const char *target)
{
	struct trace *trace = &explanation->trace;
	const char *reason = explanation->why.reason;

	if (strcmp(reason, reason_name(REASON_EXCLUDED)) == 0) {
		trace_add_excluded(trace);
		return;
	}
	buffer_printf(trace_add(trace, "target", target ? target : "", false),
		      "nothing in this namespace's map matches%s%s", target ? " " : "",
		      target ? target : "");
	if (strcmp(reason, reason_name(REASON_NOT_LOCAL)) == 0 && explanation->address.family)
		buffer_printf(&trace->commands, "rdma-mapctl route %s\n",
			      IP_TEXT(&explanation->address));
	else
		buffer_add_text(&trace->commands, "rdma-mapctl show\n");
}

static bool is_device_of(const void *answer, const struct nldev_device *device)
{
	return device->index == ((const struct rdmamap_answer *)answer)->ibdev_index;
}

static void trace_drift(struct explanation *explanation, const struct host *host)
{
	const struct rdmamap_answer *best = explanation->answers.items;
	const struct resource_request request = { .with_qps = true,
						  .accepts = is_device_of,
						  .context = best };
	const int32_t hole = drift_find_hole(host, best);
	resource_devices devices = { 0 };
	struct error error;

	if (hole < 0)
		return;

	const int err = resources_read(&devices, &request, &error);

	explanation->trace.failed |=
		drift_find_candidates(&explanation->candidates, &devices, best) != 0;
	drift_trace(&explanation->trace, best, hole, &explanation->candidates,
		    err ? error.text : NULL);
	resources_free(&devices);
}

static int find(struct explanation *explanation, const struct invocation *invocation,
		const char *target)
{
	const struct source *source = &invocation->source;
	struct selection selection;
	struct selector selector;

	if (question_selector(invocation, target, &selector))
		return STATUS_BAD_INPUT;
	if (selector_resolve(&selector, &source->map, &selection, &explanation->why) == 0)
		explanation->address = selection.lookup.address;

	int err = selector_run(&selector, &source->map, true, &explanation->answers,
			       &explanation->why);

	if (!err)
		err = stack_of_map(&explanation->stack, &source->host, &source->map);
	if (err)
		return question_failure(err, &explanation->why);
	if (explanation->answers.count)
		trace_answer(&explanation->trace, &explanation->stack, explanation->answers.items);
	else
		trace_nothing(explanation, target);
	if (explanation->answers.count && source->is_here)
		trace_drift(explanation, &source->host);
	return trace_failed(&explanation->trace) ? fail_out_of_memory() : STATUS_OK;
}

enum step_column {
	STEP_MARK,
	STEP_KIND,
	STEP_NAME,
	STEP_OK,
	STEP_TEXT
};

static void fill_step(struct cell *cell)
{
	const struct trace_step *step = cell->row;

	switch (cell->column) {
	case STEP_MARK:
		buffer_add_text(&cell->text, step->ok ? "ok" : "FAILED");
		cell->colour = step->ok ? COLOUR_GREEN : COLOUR_RED;
		break;
	case STEP_KIND:
		buffer_add_text(&cell->text, step->kind);
		cell->colour = COLOUR_BOLD;
		break;
	case STEP_NAME:
		buffer_add_text(&cell->text, step->name);
		break;
	case STEP_OK:
		cell_flag(cell, step->ok);
		break;
	default:
		buffer_add_text(&cell->text, buffer_text(&step->text));
	}
}

static const struct column step_columns[] = {
	[STEP_MARK] = { .name = "mark", .only = IN_TABLE },
	[STEP_KIND] = { .name = "step" },
	[STEP_NAME] = { .name = "name", .only = IN_JSON },
	[STEP_OK] = { .name = "ok", .type = COLUMN_FLAG, .only = IN_JSON },
	[STEP_TEXT] = { .name = "text" },
	{ 0 },
};

static const struct description steps = { .columns = step_columns,
					  .is_list = true,
					  .fill = fill_step };

enum other_column {
	OTHER_ADDRESS,
	OTHER_NETDEV,
	OTHER_PORT,
	OTHER_INDEX,
	OTHER_RULE,
	OTHER_TEXT
};

/* A row is an answer that the best one has beaten. */
static void fill_other(struct cell *cell)
{
	const struct explanation *explanation = cell->context;
	const struct rdmamap_answer *other = cell->row;

	if (cell->column == OTHER_ADDRESS) {
		buffer_add_text(&cell->text, other->address);
	} else if (cell->column == OTHER_NETDEV) {
		buffer_add_text(&cell->text, other->netdev);
	} else if (cell->column == OTHER_PORT && other->device[0]) {
		buffer_printf(&cell->text, "%s:%d", other->device, other->port);
	} else if (cell->column == OTHER_INDEX && other->gid_index >= 0) {
		buffer_printf(&cell->text, "index %d", other->gid_index);
	} else if (cell->column >= OTHER_RULE) {
		const char *rule =
			rank_explain(&cell->text, &explanation->stack, explanation->answers.items,
				     other, explanation->address.family);

		if (cell->column == OTHER_RULE) {
			buffer_clear(&cell->text);
			buffer_add_text(&cell->text, rule);
		}
	}
}

static const struct column other_columns[] = {
	[OTHER_ADDRESS] = { .name = "address", .only = IN_TABLE },
	[OTHER_NETDEV] = { .name = "netdev", .only = IN_TABLE },
	[OTHER_PORT] = { .name = "port", .only = IN_TABLE },
	[OTHER_INDEX] = { .name = "index", .only = IN_TABLE },
	[OTHER_RULE] = { .name = "rule", .only = IN_JSON },
	[OTHER_TEXT] = { .name = "text" },
	{ 0 },
};

/* The answers after the best, up to @limit. */
static struct rows others_of(const struct explanation *explanation, size_t limit)
{
	static const struct description others = { .columns = other_columns,
						   .is_list = true,
						   .fill = fill_other };
	const answer_list *answers = &explanation->answers;

	if (!answers->count)
		return (struct rows){ .description = &others };
	return (struct rows){ .description = &others,
			      .items = answers->items + 1,
			      .item_size = sizeof(*answers->items),
			      .count = MIN(answers->count - 1, limit),
			      .context = explanation };
}

static void write_others_json(struct json_writer *json, const struct explanation *explanation)
{
	const struct rows others = others_of(explanation, SIZE_MAX);

	json_begin_array(json, "others");
	for (size_t i = 0; i < others.count; i++) {
		json_begin_object(json, NULL);
		writer_members(json, &others, i);
		answer_write_json(json, "answer", &explanation->answers.items[i + 1]);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_candidates_json(struct json_writer *json, const owner_list *candidates)
{
	json_begin_array(json, "candidates");
	ARRAY_FOR_EACH(owner, *candidates) {
		json_begin_object(json, NULL);
		json_add_optional_number(json, "pid", owner->process.pid ? owner->process.pid : -1);
		json_add_optional_text(json, "command", owner->process.name);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_json(struct buffer *out, const struct explanation *explanation)
{
	struct json_writer json = json_begin_document(out);

	answer_write_json(&json, "answer", ARRAY_FIRST(explanation->answers));
	writer_json(&json, "steps", ROWS(&steps, explanation->trace.steps));
	write_others_json(&json, explanation);
	write_candidates_json(&json, &explanation->candidates);
	writer_lines_json(&json, "commands", buffer_text(&explanation->trace.commands));
	why_write_json(&json, &explanation->why);
	json_end_document(&json);
}

static void write_verdict(struct buffer *out, const struct explanation *explanation)
{
	const struct rdmamap_answer *best = explanation->answers.items;
	struct buffer text = { 0 };

	if (explanation->why.reason[0]) {
		buffer_printf(&text, "%s (%s)", explanation->why.message, explanation->why.reason);
	} else {
		buffer_printf(&text, "The answer is %s port %d", best->device, best->port);
		if (best->gid_index >= 0)
			buffer_printf(&text, ", GID index %d", best->gid_index);
		buffer_add_text(&text, ", and it is active.");
	}
	writer_paragraph(out, "", buffer_text(&text));
	out->failed |= text.failed;
	buffer_free(&text);
}

static void write_others(struct buffer *out, const struct explanation *explanation)
{
	const struct rows shown = others_of(explanation, MAX_OTHERS_SHOWN);
	const size_t count = explanation->answers.count - 1;

	buffer_add_text(out, "\nIt comes before:\n");
	writer_table(out, &shown);
	if (count > shown.count)
		buffer_printf(out, "  and %zu more, which --json lists\n", count - shown.count);
}

static void write_text(struct buffer *out, const struct explanation *explanation)
{
	write_verdict(out, explanation);
	buffer_add_text(out, "\n");
	writer_table(out, ROWS(&steps, explanation->trace.steps));
	if (explanation->answers.count > 1)
		write_others(out, explanation);
	if (explanation->trace.commands.length) {
		buffer_add_text(out, "\nTry:\n");
		writer_lines(out, "  ", buffer_text(&explanation->trace.commands));
	}
}

static int explain(const struct invocation *invocation, const char *target)
{
	struct explanation explanation = { 0 };
	struct buffer out = { 0 };
	int status = find(&explanation, invocation, target);

	if (!status) {
		(invocation->json ? write_json : write_text)(&out, &explanation);
		status = print_buffer(&out,
				      explanation.why.reason[0] ? STATUS_NO_ANSWER : STATUS_OK);
	}
	trace_free(&explanation.trace);
	stack_free(&explanation.stack);
	free(explanation.answers.items);
	free(explanation.candidates.items);
	return status;
}

/* Explains each target of a list, and returns the worst exit status. */
static int explain_each(const struct invocation *invocation, const char *list)
{
	selector_parts parts = { 0 };
	struct selector selector;
	struct rdmamap_why why;

	if (question_selector(invocation, list, &selector))
		return STATUS_BAD_INPUT;

	const int err = selector_resolve_parts(&selector, &invocation->source.map, &parts, &why);
	int status = err ? question_failure(err, &why) : STATUS_OK;

	if (!status && parts.count > 1 && invocation->json)
		status = fail(STATUS_BAD_INPUT, "explain --json takes one target, not a list");
	for (size_t i = 0; status <= STATUS_NO_ANSWER && i < parts.count; i++) {
		const char *target = parts.items[i].selector.target;

		if (parts.count > 1)
			printf("%s%s:\n", i ? "\n" : "", TEXT_SHOWN(target));

		const int result = explain(invocation, *target ? target : NULL);

		status = MAX(status, result);
	}
	free(parts.items);
	return status;
}

static int run(struct invocation *invocation)
{
	const char *list = invocation->arguments.count ? invocation->arguments.items[0] : NULL;
	int status = question_check_given(invocation);

	if (!status)
		status = source_load(&invocation->source, SOURCE_LAYOUT);
	return status ? status : explain_each(invocation, list);
}

const struct command command_explain = {
	.name = "explain",
	.arguments = "TARGET",
	.summary =
		"Show each step from an address to its port, or the step that fails and its fix.",
	.run = run,
	.max_arguments = 1,
	.takes = TAKES_TARGETS | TAKES_JSON | TAKES_FILTERS,
};
