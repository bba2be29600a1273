/* SPDX-License-Identifier: BSD-2-Clause */
#include "mapd/journal.h"

#include <inttypes.h>
#include <stdio.h>

#include "query/fields.h"
#include "util/log.h"

static const struct {
	const char *field;
	const char *name;
	const char *old_name; /* for the value before a change */
} logged[] = {
	{ "address", "RDMAMAP_ADDRESS", NULL },
	{ "netdev", "RDMAMAP_NETDEV", "RDMAMAP_OLD_NETDEV" },
	{ "device", "RDMAMAP_DEVICE", "RDMAMAP_OLD_DEVICE" },
	{ "port", "RDMAMAP_PORT", NULL },
	{ "gid", "RDMAMAP_GID", NULL },
	{ "gid_index", "RDMAMAP_GID_INDEX", "RDMAMAP_OLD_GID_INDEX" },
	{ "gid_type", "RDMAMAP_GID_TYPE", NULL },
	{ "state", "RDMAMAP_STATE", "RDMAMAP_OLD_STATE" },
	{ "reason", "RDMAMAP_REASON", NULL },
};

static void log_change(int priority, const struct change *change, const char *generation,
		       struct buffer *line)
{
	char values[2 * ARRAY_SIZE(logged)][FIELD_TEXT_SIZE];
	struct log_field journal[2 * ARRAY_SIZE(logged) + 2] = {
		{ "RDMAMAP_EVENT", change_name(change) },
		{ "RDMAMAP_GENERATION", generation },
	};
	size_t count = 2;

	for (size_t i = 0; i < ARRAY_SIZE(logged); i++) {
		const struct field *field = field_find(logged[i].field);

		journal[count++] =
			(struct log_field){ logged[i].name, field_text(field, change_answer(change),
								       values[2 * i]) };
		if (logged[i].old_name && change->old && change->new)
			journal[count++] =
				(struct log_field){ logged[i].old_name,
						    field_text(field, &change->old->answer,
							       values[2 * i + 1]) };
	}
	buffer_clear(line);
	buffer_add_text(line, change_name(change));
	change_describe(line, change);
	log_structured(priority, buffer_text(line), journal, count);
}

static bool has_port(const struct snapshot_row *row)
{
	return row && row->answer.device[0];
}

void journal_changes(const change_list *changes, uint64_t generation)
{
	struct buffer line = { 0 };
	char number[24];

	snprintf(number, sizeof(number), "%" PRIu64, generation);
	ARRAY_FOR_EACH(change, *changes) {
		const uint32_t kind = (change->new ? change->new : change->old)->kind;
		const int priority =
			has_port(change->old) || has_port(change->new) ? LOG_INFO : LOG_DEBUG;

		if ((kind == SNAPSHOT_ROW_ADDRESS || kind == SNAPSHOT_ROW_PORT) &&
		    log_is_wanted(priority))
			log_change(priority, change, number, &line);
	}
	buffer_free(&line);
}
