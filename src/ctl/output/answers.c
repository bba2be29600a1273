/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/output/answers.h"

#include <stdio.h>

#include "query/fields.h"
#include "util/text.h"

#define NAME_SIZE 32

/* Answers @stride bytes apart; in a route each has its hop behind it. */
struct rows {
	const void *first;
	size_t stride;
	size_t count;
	enum output_style style;
	const answer_list *left_out; /* of routes: the rails that have none */
};

static const struct rdmamap_answer *answer_at(const struct rows *rows, size_t i)
{
	return (const void *)((const char *)rows->first + i * rows->stride);
}

static const struct rdmamap_hop *hop_at(const struct rows *rows, size_t i)
{
	return rows->style == OUTPUT_ROUTE ? &((const struct route_result *)rows->first)[i].hop
					   : NULL;
}

static const char *hop_text(const char *name, const struct rdmamap_hop *hop)
{
	if (!hop)
		return NULL;
	if (strcmp(name, "gateway") == 0)
		return hop->gateway;
	if (strcmp(name, "next_hop_mac") == 0)
		return hop->next_hop_mac;
	if (strcmp(name, "local") == 0)
		return hop->local ? "true" : "false";
	if (strcmp(name, "next_hop_failed") == 0)
		return hop->next_hop_failed ? "true" : "false";
	return NULL;
}

int output_check_fields(const struct invocation *invocation, enum output_style style)
{
	static const struct rdmamap_hop any_hop;
	const char *names = option_value(invocation, "-o");
	char name[NAME_SIZE];

	while (text_list_next(&names, name, sizeof(name))) {
		struct buffer known = { 0 };

		if (field_find(name) || (style == OUTPUT_ROUTE && hop_text(name, &any_hop)))
			continue;
		for (const struct field *field = fields; field->name; field++)
			buffer_printf(&known, " %s", field->name);
		complain("-o: unknown field \"%s\". The fields are:%s%s", name, buffer_text(&known),
			 style == OUTPUT_ROUTE ? " gateway next_hop_mac next_hop_failed local"
					       : "");
		buffer_free(&known);
		return STATUS_BAD_INPUT;
	}
	return STATUS_OK;
}

void output_fields(struct buffer *out, const char *names, const struct rdmamap_answer *answer,
		   const struct rdmamap_hop *hop)
{
	char name[NAME_SIZE];
	char room[FIELD_TEXT_SIZE];
	char shown[4 * FIELD_TEXT_SIZE];

	while (text_list_next(&names, name, sizeof(name))) {
		const struct field *field = field_find(name);
		const char *text = field ? field_text(field, answer, room) : hop_text(name, hop);

		buffer_add_text(out, text_escape(shown, sizeof(shown), text_or_dash(text),
						 TEXT_CONTROL | TEXT_SPACE));
		buffer_add_text(out, names ? " " : "\n");
	}
}

static enum colour state_colour(const struct rdmamap_answer *answer)
{
	if (!answer->device[0])
		return COLOUR_DIM;
	if (answer_is_active(answer))
		return COLOUR_GREEN;
	return answer->state == RDMAMAP_STATE_STANDBY ? COLOUR_YELLOW : COLOUR_RED;
}

static void add_field(struct table *table, const char *name, const struct rdmamap_answer *answer)
{
	table_add(table, COLOUR_NONE, "%s", text_or_dash(FIELD_TEXT_OF(field_find(name), answer)));
}

static void add_row(struct table *table, enum output_style style,
		    const struct rdmamap_answer *answer, const struct rdmamap_hop *hop)
{
	if (answer->address[0])
		table_add(table, COLOUR_NONE, "%s/%d", answer->address, answer->prefix_len);
	else
		table_add(table, COLOUR_NONE, "-");
	add_field(table, answer->label[0] ? "label" : "netdev", answer);
	add_field(table, "device", answer);
	add_field(table, "port", answer);
	add_field(table, answer->gid_type > 0 ? "gid_type" : "transport", answer);
	add_field(table, "gid_index", answer);
	if (hop) {
		table_add(table, COLOUR_NONE, "%s",
			  hop->local ? "(local)" : text_or_dash(hop->gateway));
		if (hop->next_hop_failed)
			table_add(table, COLOUR_RED, "(failed)");
		else
			table_add(table, COLOUR_NONE, "%s", text_or_dash(hop->next_hop_mac));
	} else if (style == OUTPUT_LOOKUP) {
		add_field(table, "gid", answer);
	} else {
		add_field(table, "port_state", answer);
		if (answer->carrier < 0)
			table_add(table, COLOUR_NONE, "-");
		else
			table_add(table, COLOUR_NONE, "%s", answer->carrier ? "yes" : "no");
	}
	table_add(table, state_colour(answer), "%s%s%s%s%s", rdmamap_state_name(answer->state),
		  answer->reason[0] ? " (" : "", answer->reason, answer->reason[0] ? ")" : "",
		  answer->ambiguous && !(style == OUTPUT_SHOW && !answer->device[0]) ? ", ambiguous"
										     : "");
}

static void write_table(struct buffer *out, const struct rows *rows)
{
	static const char *const titles[] = {
		[OUTPUT_SHOW] =
			"ADDRESS NETDEV DEVICE PORT TYPE GID-INDEX PORT-STATE CARRIER STATE",
		[OUTPUT_LOOKUP] = "ADDRESS NETDEV DEVICE PORT TYPE GID-INDEX GID STATE",
		[OUTPUT_ROUTE] =
			"SOURCE NETDEV DEVICE PORT TYPE GID-INDEX GATEWAY NEXT-HOP-MAC STATE",
	};
	struct table table;

	table_start(&table, titles[rows->style]);
	for (size_t i = 0; i < rows->count; i++)
		add_row(&table, rows->style, answer_at(rows, i), hop_at(rows, i));
	table_finish(&table, out);
}

static void write_json(struct buffer *out, const struct rows *rows, uint32_t flags,
		       const struct rdmamap_why *why)
{
	struct json_writer json = json_begin_document(out);

	json_begin_array(&json, "answers");
	for (size_t i = 0; i < rows->count; i++) {
		json_begin_object(&json, NULL);
		fields_write_json(&json, answer_at(rows, i));
		if (rows->style == OUTPUT_ROUTE)
			hop_write_json(&json, hop_at(rows, i));
		json_end_object(&json);
	}
	json_end_array(&json);
	if (rows->left_out && rows->left_out->count) {
		json_begin_array(&json, "left_out");
		ARRAY_FOR_EACH(rail, *rows->left_out)
			answer_write_json(&json, NULL, rail);
		json_end_array(&json);
	}
	why_write_json(&json, why);
	if (rows->style == OUTPUT_SHOW) {
		json_add_bool(&json, "replay", flags & SNAPSHOT_REPLAY);
		json_add_bool(&json, "synthetic", flags & SNAPSHOT_SYNTHETIC);
	}
	json_end_document(&json);
}

static int output(const struct invocation *invocation, const struct rows *rows,
		  const struct rdmamap_why *why)
{
	const uint32_t flags = invocation->source.map.header->flags;
	const char *names = option_value(invocation, "-o");
	struct buffer out = { 0 };

	if (invocation->json) {
		write_json(&out, rows, flags, why);
	} else if (names) {
		for (size_t i = 0; i < rows->count; i++)
			output_fields(&out, names, answer_at(rows, i), hop_at(rows, i));
	} else {
		if (rows->style == OUTPUT_SHOW && (flags & SNAPSHOT_REPLAY))
			buffer_printf(&out, "This is a replay of a %s host, not this machine.\n",
				      flags & SNAPSHOT_SYNTHETIC ? "synthetic" : "recorded");
		if (rows->count)
			write_table(&out, rows);
	}

	const int status = print_buffer(&out, why->reason[0] ? STATUS_NO_ANSWER : STATUS_OK);

	if (why->reason[0] && !invocation->json)
		complain("%s (%s)", why->message, why->reason);
	return status;
}

int output_answers(const struct invocation *invocation, enum output_style style,
		   const answer_list *answers, const struct rdmamap_why *why)
{
	const struct rows rows = { answers->items, sizeof(*answers->items), answers->count, style,
				   NULL };

	return output(invocation, &rows, why);
}

int output_routes(const struct invocation *invocation, const route_list *results,
		  const answer_list *left_out, const struct rdmamap_why *why)
{
	const struct rows rows = { results->items, sizeof(*results->items), results->count,
				   OUTPUT_ROUTE, left_out };

	return output(invocation, &rows, why);
}
