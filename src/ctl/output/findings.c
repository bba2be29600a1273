/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/output/findings.h"

#include "ctl/output/table.h"
#include "ctl/output/wrap.h"
#include "util/text.h"

#define MAX_HOSTS_SHOWN 8
#define MAX_GROUPS_SHOWN 8

static const char *const severity_names[] = { "error", "warning" };

static int check_ids(const struct findings *findings, const char *list)
{
	for (char id[256]; text_list_next(&list, id, sizeof(id));) {
		struct buffer known = { 0 };

		if (findings_know(findings, id))
			continue;
		for (const char *const *each = findings->ids; *each; each++)
			buffer_printf(&known, " %s", *each);
		complain("--ignore: unknown id \"%s\". The ids are:%s", id, buffer_text(&known));
		buffer_free(&known);
		return STATUS_BAD_INPUT;
	}
	return STATUS_OK;
}

int findings_start(struct findings *findings, const struct invocation *invocation,
		   const char *const *ids)
{
	*findings = (struct findings){ .ids = ids };
	ARRAY_FOR_EACH(option, invocation->options) {
		if (strcmp(option->name, "--ignore") != 0)
			continue;
		if (check_ids(findings, option->value))
			return STATUS_BAD_INPUT;
		buffer_printf(&findings->ignored, "%s,", option->value);
	}
	return STATUS_OK;
}

static void write_groups_json(struct json_writer *json, const struct finding *finding)
{
	json_begin_array(json, "groups");
	ARRAY_FOR_EACH(group, finding->groups) {
		json_begin_object(json, NULL);
		json_add_text(json, "value", buffer_text(&group->value));
		json_begin_array(json, "hosts");
		ARRAY_FOR_EACH(host, group->hosts)
			json_add_text(json, NULL, *host);
		json_end_array(json);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_json(struct json_writer *json, const struct finding *finding)
{
	json_begin_object(json, NULL);
	json_add_text(json, "id", finding->id);
	json_add_text(json, "severity", severity_names[finding->severity]);
	json_add_text(json, "subject", buffer_text(&finding->subject));
	json_add_text(json, "evidence", buffer_text(&finding->evidence));
	json_add_text(json, "fix", buffer_text(&finding->fix));
	if (finding->groups.count)
		write_groups_json(json, finding);
	else
		wrap_write_lines_json(json, "commands", buffer_text(&finding->commands));
	json_end_object(json);
}

void findings_write_json(struct json_writer *json, const struct findings *findings)
{
	json_begin_array(json, "findings");
	for (enum severity severity = SEVERITY_ERROR; severity <= SEVERITY_WARNING; severity++)
		ARRAY_FOR_EACH(finding, findings->list)
			if (finding->severity == severity)
				write_json(json, finding);
	json_end_array(json);
}

static void write_group(struct buffer *out, const struct finding_group *group)
{
	buffer_add_text(out, "    ");
	wrap_add_shown(out, buffer_text(&group->value));
	for (size_t i = 0; i < group->hosts.count && i < MAX_HOSTS_SHOWN; i++) {
		buffer_add_text(out, i ? ", " : ": ");
		wrap_add_shown(out, group->hosts.items[i]);
	}
	if (group->hosts.count > MAX_HOSTS_SHOWN)
		buffer_printf(out, " and %zu more", group->hosts.count - MAX_HOSTS_SHOWN);
	buffer_add(out, "\n", 1);
}

static void write_text(struct buffer *out, const struct finding *finding)
{
	const size_t groups = finding->groups.count;

	buffer_printf(out, "%s%s%s %s%s%s: ",
		      colour_code(finding->severity == SEVERITY_ERROR ? COLOUR_RED : COLOUR_YELLOW),
		      severity_names[finding->severity], colour_code(COLOUR_NONE),
		      colour_code(COLOUR_BOLD), finding->id, colour_code(COLOUR_NONE));
	wrap_add_shown(out, buffer_text(&finding->subject));
	buffer_add(out, "\n", 1);
	wrap_add_paragraph(out, "  ", buffer_text(&finding->evidence));
	for (size_t i = 0; i < groups && i < MAX_GROUPS_SHOWN; i++)
		write_group(out, &finding->groups.items[i]);
	if (groups > MAX_GROUPS_SHOWN)
		buffer_printf(out, "    and %zu more, which --json lists\n",
			      groups - MAX_GROUPS_SHOWN);
	wrap_add_paragraph(out, "  Fix: ", buffer_text(&finding->fix));
	wrap_add_lines(out, "    ", buffer_text(&finding->commands));
	buffer_add(out, "\n", 1);
}

void findings_write_text(struct buffer *out, const struct findings *findings, const char *scope)
{
	size_t counts[2] = { 0 };

	for (enum severity severity = SEVERITY_ERROR; severity <= SEVERITY_WARNING; severity++)
		ARRAY_FOR_EACH(finding, findings->list)
			if (finding->severity == severity) {
				write_text(out, finding);
				counts[severity]++;
			}
	if (findings->list.count)
		buffer_printf(out, "%zu error%s and %zu warning%s%s.\n", counts[0],
			      counts[0] == 1 ? "" : "s", counts[1], counts[1] == 1 ? "" : "s",
			      scope);
	else
		buffer_printf(out, "No findings%s.\n", scope);
}

int findings_finish(struct findings *findings, struct buffer *out)
{
	const int status = findings->list.count ? STATUS_NO_ANSWER : STATUS_OK;

	out->failed |= findings_free(findings);
	return print_buffer(out, status);
}
