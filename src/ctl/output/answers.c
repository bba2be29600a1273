/* SPDX-License-Identifier: BSD-2-Clause */
/* Describes the columns of show, lookup and route, and prints their answers. */
#include "ctl/output/answers.h"

#include "query/fields.h"

/* Every description here starts with the shared columns, and may add its own after them. */
enum answer_column {
	ANSWER_TYPE,
	ANSWER_ADDRESS,
	ANSWER_NETDEV,
	ANSWER_CARRIER,
	ANSWER_RATE,
	ANSWER_STATE,
	ANSWER_COLUMNS,

	BRIEF_GPU = ANSWER_COLUMNS,
	BRIEF_ROLE,

	ROUTE_GATEWAY = ANSWER_COLUMNS,
	ROUTE_NEXT_HOP_MAC,
	ROUTE_NEXT_HOP_FAILED,
	ROUTE_LOCAL,
	ROUTE_PEER,
	ROUTE_SOURCE,
	ROUTE_SHOWN_SOURCE,
	ROUTE_SHOWN_GATEWAY,
	ROUTE_SHOWN_NEXT_HOP,
};

/* clang-format off */
#define SHARED_COLUMNS \
	[ANSWER_TYPE] = { .name = "type", .only = IN_TABLE | IN_FIELDS }, \
	[ANSWER_ADDRESS] = { .name = "address", .only = IN_TABLE }, \
	[ANSWER_NETDEV] = { .name = "netdev", .only = IN_TABLE }, \
	[ANSWER_CARRIER] = { .name = "carrier", .only = IN_TABLE }, \
	[ANSWER_RATE] = { .name = "rate", .only = IN_TABLE }, \
	[ANSWER_STATE] = { .name = "state", .only = IN_TABLE }
/* clang-format on */

/* Each kind of row begins with its answer. */
static const struct rdmamap_answer *answer_of(const void *row)
{
	return row;
}

static void fill_address(struct cell *cell, const struct rdmamap_answer *answer)
{
	if (answer->address[0])
		buffer_printf(&cell->text, "%s/%d", answer->address, answer->prefix_len);
}

static void fill_state(struct cell *cell, const struct rdmamap_answer *answer, bool is_ambiguous)
{
	buffer_add_text(&cell->text, rdmamap_state_name(answer->state));
	if (answer->reason[0])
		buffer_printf(&cell->text, " (%s)", answer->reason);
	if (is_ambiguous)
		buffer_add_text(&cell->text, ", ambiguous");
	if (!answer->device[0])
		cell->colour = COLOUR_DIM;
	else if (answer_is_active(answer))
		cell->colour = COLOUR_GREEN;
	else
		cell->colour = answer->state == RDMAMAP_STATE_STANDBY ? COLOUR_YELLOW : COLOUR_RED;
}

static void fill_answer(struct cell *cell)
{
	const struct rdmamap_answer *answer = cell->row;

	switch (cell->column) {
	case ANSWER_TYPE:
		buffer_add_text(&cell->text, answer_type_name(answer));
		break;
	case ANSWER_ADDRESS:
		fill_address(cell, answer);
		break;
	case ANSWER_NETDEV:
		buffer_add_text(&cell->text, answer->label[0] ? answer->label : answer->netdev);
		break;
	case ANSWER_CARRIER:
		if (answer->carrier >= 0)
			buffer_add_text(&cell->text, answer->carrier ? "yes" : "no");
		break;
	case ANSWER_RATE:
		if (answer->rate_mbps > 0)
			buffer_printf(&cell->text, "%gG", answer->rate_mbps / 1000.0);
		break;
	default:
		fill_state(cell, answer, answer->ambiguous);
	}
}

/* In the list of all addresses, it is of no interest that one without a port is ambiguous. */
static void fill_listed(struct cell *cell)
{
	const struct rdmamap_answer *answer = cell->row;

	if (cell->column == ANSWER_STATE)
		fill_state(cell, answer, answer->ambiguous && answer->device[0]);
	else
		fill_answer(cell);
}

static void fill_port(struct cell *cell)
{
	const struct output_port *port = cell->row;

	if (cell->column == BRIEF_GPU) {
		ARRAY_FOR_EACH(number, port->gpus)
			buffer_printf(buffer_next_item(&cell->text, ","), "%u", *number);
	} else if (cell->column == BRIEF_ROLE) {
		buffer_add_text(&cell->text, port->role);
	} else {
		fill_answer(cell);
	}
}

static void fill_hop(struct cell *cell, const struct rdmamap_hop *hop)
{
	if (cell->column == ROUTE_LOCAL) {
		cell_flag(cell, hop->local);
	} else if (cell->column == ROUTE_NEXT_HOP_FAILED) {
		cell_flag(cell, hop->next_hop_failed);
	} else if (cell->column == ROUTE_SHOWN_GATEWAY && hop->local) {
		buffer_add_text(&cell->text, "(local)");
	} else if (cell->column == ROUTE_SHOWN_GATEWAY || cell->column == ROUTE_GATEWAY) {
		buffer_add_text(&cell->text, hop->gateway);
	} else if (cell->column == ROUTE_SHOWN_NEXT_HOP && hop->next_hop_failed) {
		buffer_add_text(&cell->text, "(failed)");
		cell->colour = COLOUR_RED;
	} else {
		buffer_add_text(&cell->text, hop->next_hop_mac);
	}
}

static void fill_route(struct cell *cell)
{
	const struct output_route *route = cell->row;
	const struct rdmamap_answer *answer = &route->result.answer;

	if (cell->column < ANSWER_COLUMNS)
		fill_answer(cell);
	else if (cell->column == ROUTE_PEER)
		buffer_add_text(&cell->text, route->peer.text);
	else if (cell->column == ROUTE_SOURCE)
		buffer_add_text(&cell->text, answer->address);
	else if (cell->column == ROUTE_SHOWN_SOURCE)
		fill_address(cell, answer);
	else if (answer->address[0])
		fill_hop(cell, &route->result.hop);
}

static const struct column answer_columns[] = { SHARED_COLUMNS, { 0 } };

const struct description show_columns = {
	.columns = answer_columns,
	.table = "address,netdev,device,port,type,gid_index,port_state,carrier,state",
	.fill = fill_listed,
	.answer_of = answer_of,
};

const struct description lookup_columns = {
	.columns = answer_columns,
	.table = "address,netdev,device,port,type,gid_index,gid,state",
	.fill = fill_answer,
	.answer_of = answer_of,
};

static const struct column port_columns[] = {
	SHARED_COLUMNS,
	[BRIEF_GPU] = { .name = "gpu", .type = COLUMN_NUMBERS },
	[BRIEF_ROLE] = { .name = "role" },
	{ 0 },
};

const struct description brief_columns = {
	.columns = port_columns,
	.table = "device,port,address,netdev,type,gid_index,rate,path_mtu,numa_node,gpu,role,state",
	.fill = fill_port,
	.answer_of = answer_of,
};

static const struct column hop_columns[] = {
	SHARED_COLUMNS,
	[ROUTE_GATEWAY] = { .name = "gateway", .only = IN_FIELDS | IN_JSON },
	[ROUTE_NEXT_HOP_MAC] = { .name = "next_hop_mac", .only = IN_FIELDS | IN_JSON },
	[ROUTE_NEXT_HOP_FAILED] = { .name = "next_hop_failed", .type = COLUMN_FLAG },
	[ROUTE_LOCAL] = { .name = "local", .type = COLUMN_FLAG },
	[ROUTE_PEER] = { .name = "peer" },
	[ROUTE_SOURCE] = { .name = "source", .only = IN_FIELDS },
	[ROUTE_SHOWN_SOURCE] = { .name = "source", .only = IN_TABLE },
	[ROUTE_SHOWN_GATEWAY] = { .name = "gateway", .only = IN_TABLE },
	[ROUTE_SHOWN_NEXT_HOP] = { .name = "next_hop_mac", .only = IN_TABLE },
	{ 0 },
};

const struct description route_columns = {
	.columns = hop_columns,
	.table = "peer,source,netdev,device,port,type,gid_index,gateway,next_hop_mac,state",
	.fill = fill_route,
	.answer_of = answer_of,
};

/* A listing of the whole host says so if it is a replay. */
static bool is_listing(const struct rows *rows)
{
	return rows->description == &show_columns || rows->description == &brief_columns;
}

static void write_json(struct buffer *out, const struct rows *rows, uint32_t flags,
		       const answer_list *left_out, const struct rdmamap_why *why)
{
	struct json_writer json = json_begin_document(out);

	writer_json(&json, "answers", rows);
	if (left_out && left_out->count)
		writer_json(&json, "left_out", ROWS(&lookup_columns, *left_out));
	why_write_json(&json, why);
	if (is_listing(rows)) {
		json_add_bool(&json, "replay", flags & SNAPSHOT_REPLAY);
		json_add_bool(&json, "synthetic", flags & SNAPSHOT_SYNTHETIC);
	}
	json_end_document(&json);
}

int output_answers(const struct invocation *invocation, const struct rows *rows,
		   const answer_list *left_out, const struct rdmamap_why *why)
{
	const uint32_t flags = invocation->source.map.header->flags;
	const char *names = invocation->fields.data;
	struct buffer out = { 0 };

	if (invocation->json) {
		write_json(&out, rows, flags, left_out, why);
	} else {
		if (!names && is_listing(rows) && (flags & SNAPSHOT_REPLAY))
			buffer_printf(&out, "This is a replay of a %s host, not this machine.\n",
				      flags & SNAPSHOT_SYNTHETIC ? "synthetic" : "recorded");
		writer_text(&out, rows, names);
	}

	const int status = print_buffer(&out, why->reason[0] ? STATUS_NO_ANSWER : STATUS_OK);

	if (why->reason[0] && !invocation->json)
		complain("%s (%s)", why->message, why->reason);
	return status;
}
