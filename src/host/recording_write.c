/* SPDX-License-Identifier: BSD-2-Clause */
#include "host/recording.h"
#include "host/schema.h"
#include "util/json_writer.h"

static bool is_default(const struct schema_member *member, const void *value)
{
	switch (member->type) {
	case SCHEMA_NUMBER:
	case SCHEMA_CHOICE:
		return *(const int32_t *)value == member->fallback;
	case SCHEMA_FLAG:
		return !*(const bool *)value;
	case SCHEMA_TEXT:
		return !*(const char *)value;
	case SCHEMA_IP:
		return !((const struct ip_address *)value)->family;
	case SCHEMA_MAC:
		return !((const struct mac_address *)value)->length;
	case SCHEMA_LIST:
		return !((const struct schema_list *)value)->count;
	default:
		return false;
	}
}

static void write_members(struct json_writer *json, const struct schema_member *table,
			  const void *owner);

static bool holds_lists(const struct schema_member *table)
{
	while (table->key && table->type != SCHEMA_LIST)
		table++;
	return table->key;
}

/* Indented, an item gets one line unless it holds lists itself. */
static void write_list(struct json_writer *json, const struct schema_member *member,
		       const struct schema_list *list)
{
	const int32_t outer = json->indent_depth;

	if (outer)
		json->indent_depth = json->depth + (holds_lists(member->item) ? 2 : 1);
	json_begin_array(json, member->key);
	for (size_t i = 0; i < list->count; i++) {
		json_begin_object(json, NULL);
		write_members(json, member->item, (const char *)list->items + i * member->size);
		json_end_object(json);
	}
	json_end_array(json);
	json->indent_depth = outer;
}

static void write_member(struct json_writer *json, const struct schema_member *member,
			 const void *value)
{
	const struct mac_address *mac = value;

	switch (member->type) {
	case SCHEMA_NUMBER:
		json_add_number(json, member->key, *(const int32_t *)value);
		break;
	case SCHEMA_CHOICE:
		json_add_text(json, member->key, member->name_of(*(const int32_t *)value));
		break;
	case SCHEMA_FLAG:
		json_add_bool(json, member->key, *(const bool *)value);
		break;
	case SCHEMA_TEXT:
		json_add_text(json, member->key, value);
		break;
	case SCHEMA_IP:
		json_add_text(json, member->key, IP_TEXT(value));
		break;
	case SCHEMA_MAC:
		json_add_text(json, member->key, MAC_TEXT(mac->bytes, mac->length));
		break;
	case SCHEMA_GID:
		json_add_text(json, member->key, GID_TEXT(value));
		break;
	case SCHEMA_LIST:
		write_list(json, member, value);
		break;
	}
}

static void write_members(struct json_writer *json, const struct schema_member *table,
			  const void *owner)
{
	for (const struct schema_member *member = table; member->key; member++) {
		const void *value = (const char *)owner + member->offset;

		if (member->required || !is_default(member, value))
			write_member(json, member, value);
	}
}

void recording_write(const struct host *host, struct buffer *out, bool indented)
{
	struct json_writer json = { .buffer = out, .indent_depth = indented };

	json_begin_object(&json, NULL);
	json_add_text(&json, "format", SCHEMA_FORMAT);
	json_add_number(&json, "version", SCHEMA_VERSION);
	write_members(&json, schema_host, host);
	json_end_object(&json);
	buffer_add(out, "\n", 1);
}
