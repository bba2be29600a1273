/* SPDX-License-Identifier: BSD-2-Clause */
#include "diag/users.h"

#include "ctl/common/question.h"
#include "ctl/output/rows.h"
#include "query/fields.h"
#include "snapshot/why.h"

enum user_field {
	PID,
	COMMAND,
	KIND,
	DEVICE,
	PORT,
	LOCAL,
	PEER,
	STATE,
	COUNT,
	PROBLEM,
	OWNER,
	CHECKED,
	MESSAGE,
	USER_FIELDS
};

static const struct row_field user_fields[USER_FIELDS + 1] = {
	[PID] = { .name = "pid", .title = "PID", .type = CELL_NUMBER },
	[COMMAND] = { .name = "command", .title = "COMMAND" },
	[KIND] = { .name = "kind", .title = "KIND" },
	[DEVICE] = { .name = "device", .title = "DEVICE" },
	[PORT] = { .name = "port", .title = "PORT", .type = CELL_NUMBER },
	[LOCAL] = { .name = "local", .title = "LOCAL" },
	[PEER] = { .name = "peer", .title = "PEER" },
	[STATE] = { .name = "state", .title = "STATE" },
	[COUNT] = { .name = "count", .title = "COUNT", .type = CELL_NUMBER },
	[PROBLEM] = { .name = "problem", .title = "PROBLEM", .colour = COLOUR_RED },
	[OWNER] = { .name = "owner" },
	[CHECKED] = { .name = "checked", .type = CELL_FLAG },
	[MESSAGE] = { .name = "message" },
};

struct users_report {
	const struct source *source;
	struct selector selector;
	struct selection selection;
	resource_devices devices;
	user_list users;
	struct rdmamap_why why; /* if the target names nothing */
	struct error failure;	/* if rows may be missing */
};

static void add_owner_cell(struct buffer *text, const struct resource_owner *owner, size_t field)
{
	const struct process *process = &owner->process;

	if (field == OWNER)
		buffer_add_text(text, owner->is_kernel ? "kernel" : "process");
	else if (field == COMMAND)
		buffer_add_text(text, process->name);
	else if (process->pid)
		buffer_printf(text, "%d", process->pid);
	else if (!owner->is_kernel)
		buffer_add_text(text, "?");
}

static void add_cell(const void *context, size_t row, size_t field, struct buffer *text)
{
	const struct users_report *report = context;
	const struct user_row *user = &report->users.items[row];
	const struct resource *resource = user->resource;
	char room[USER_TEXT_SIZE];

	switch (field) {
	case KIND:
		buffer_add_text(text, user_kind_name(user->kind));
		break;
	case DEVICE:
		buffer_add_text(text, user->device->name);
		break;
	case PORT:
		if (resource->port)
			buffer_printf(text, "%d", resource->port);
		break;
	case LOCAL:
	case PEER:
		buffer_add_text(text,
				user_end_format(user,
						field == LOCAL ? &resource->local : &resource->peer,
						&report->source->host, room));
		break;
	case STATE:
		buffer_add_text(text, user_state_format(user, room));
		break;
	case COUNT:
		buffer_printf(text, "%u", user->count);
		break;
	case PROBLEM:
		buffer_add_text(text, verdict_problem_name(user->verdict.problem));
		break;
	case CHECKED:
		buffer_add_text(text, user->verdict.unchecked ? "false" : "true");
		break;
	case MESSAGE:
		verdict_explain(text, &user->verdict, resource);
		break;
	default:
		add_owner_cell(text, user->owner, field);
	}
}

static bool is_wanted(const void *name, const struct nldev_device *device)
{
	return !name || strcmp(name, device->name) == 0;
}

static int find(struct users_report *report)
{
	const struct snapshot *map = &report->source->map;
	const struct lookup *target = &report->selection.lookup;
	int err = selector_resolve(&report->selector, map, &report->selection, &report->why);

	if (err)
		return err == -ENOENT ? STATUS_OK : question_failure(err, &report->why);

	const struct resource_request request = { .with_qps = true,
						  .accepts = is_wanted,
						  .context = target->filter.device };

	resources_read(&report->devices, &request, &report->failure);
	err = users_collect(&report->users, &report->devices, &report->source->host, map);
	if (!err && report->selector.is_set)
		err = users_select(&report->users, &report->source->host, map, target);
	if (report->selector.is_set && !report->users.count && !lookup_anything(map, target))
		why_of_lookup(&report->why, map, target);
	return err ? fail_out_of_memory() : STATUS_OK;
}

static void write_json(struct buffer *out, const struct users_report *report,
		       const struct row_set *rows)
{
	struct json_writer json = json_begin_document(out);

	rows_write_json(&json, "users", rows);
	json_add_bool(&json, "complete", !report->failure.text[0]);
	why_write_json(&json, &report->why);
	json_end_document(&json);
}

static void name_unchecked(const user_list *users)
{
	size_t count = 0;

	ARRAY_FOR_EACH(user, *users)
		count += user->verdict.unchecked != UNCHECKED_NOT;
	if (count)
		complain("rows that were not checked for a problem, such as another network "
			 "namespace's: %zu. --json says which, and why.",
			 count);
}

static int print(const struct invocation *invocation, const struct users_report *report)
{
	const struct row_set rows = { user_fields, report->users.count, add_cell, report };
	struct buffer out = { 0 };

	if (invocation->json)
		write_json(&out, report, &rows);
	else
		rows_write_text(&out, invocation, &rows);

	const int status = print_buffer(&out, report->why.reason[0] ? STATUS_NO_ANSWER : STATUS_OK);

	if (!invocation->json && report->why.reason[0])
		complain("%s (%s)", report->why.message, report->why.reason);
	if (!invocation->json)
		name_unchecked(&report->users);
	if (report->failure.text[0])
		return fail(STATUS_NO_MAP, "%s. The list is not complete.", report->failure.text);
	return status;
}

static int run(struct invocation *invocation)
{
	const char *target = invocation->arguments.count ? invocation->arguments.items[0] : NULL;
	struct users_report report = { .source = &invocation->source };

	if (rows_check_fields(invocation, user_fields) ||
	    question_selector(invocation, target, &report.selector))
		return STATUS_BAD_INPUT;

	int status = source_load_here(&invocation->source, SOURCE_HOST, "users");

	if (!status)
		status = find(&report);
	if (!status)
		status = print(invocation, &report);
	free(report.users.items);
	resources_free(&report.devices);
	return status;
}

const struct command command_users = {
	.name = "users",
	.arguments = "[TARGET]",
	.summary =
		"List who listens, is connected or has queue pairs, and who has lost an address.",
	.run = run,
	.max_arguments = 1,
	.takes = TAKES_JSON | TAKES_FIELDS,
};
