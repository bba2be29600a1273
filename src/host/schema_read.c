/* SPDX-License-Identifier: BSD-2-Clause */
#include "host/schema_read.h"

#include "util/address.h"
#include "util/array.h"
#include "util/text.h"

/* Messages grow from the inside out: ": expected ...", ".mtu: ...", "[3].mtu: ...". */

static int read_number(const struct schema_member *member, struct json_object *json, int32_t *value,
		       struct error *error)
{
	const int64_t number = json_object_get_int64(json);

	if (!json_object_is_type(json, json_type_int) || number < member->min ||
	    number > member->max)
		return error_set(error, -EINVAL, ": expected a whole number from %d to %d",
				 member->min, member->max);
	*value = (int32_t)number;
	return 0;
}

static int read_choice(const struct schema_member *member, const char *text, int32_t *value,
		       struct error *error)
{
	for (*value = 0; *text && *value <= member->max; ++*value)
		if (strcmp(text, member->name_of(*value)) == 0)
			return 0;
	error_format(error, ": \"%.60s\" is not one of:", text);
	for (int32_t choice = 0; choice <= member->max; choice++)
		if (*member->name_of(choice))
			error_format(error, "%s %s", error->text, member->name_of(choice));
	return -EINVAL;
}

static int read_text(const struct schema_member *member, const char *text, void *value,
		     struct error *error)
{
	if (!text)
		return error_set(error, -EINVAL, ": expected a string");
	if (member->type == SCHEMA_CHOICE)
		return read_choice(member, text, value, error);
	if (member->type == SCHEMA_IP && !ip_parse(value, text))
		return error_set(error, -EINVAL, ": \"%.60s\" is not an IP address", text);
	if (member->type == SCHEMA_MAC && !mac_parse(value, text))
		return error_set(error, -EINVAL, ": \"%.70s\" is not a hardware address", text);
	if (member->type == SCHEMA_GID && !gid_parse(value, text))
		return error_set(error, -EINVAL, ": \"%.60s\" is not a GID", text);
	if (member->type == SCHEMA_TEXT && !text_unescape(value, member->size, text))
		return error_set(error, -EINVAL, ": longer than %zu bytes", member->size - 1);
	if (member->required && !*text)
		return error_set(error, -EINVAL, ": is empty");
	return 0;
}

static int read_list(const struct schema_member *member, struct json_object *json,
		     struct schema_list *list, struct error *error)
{
	if (!json_object_is_type(json, json_type_array))
		return error_set(error, -EINVAL, ": expected an array");
	for (size_t i = 0; i < json_object_array_length(json); i++) {
		void *item = array_add(&list->items, &list->count, &list->capacity, member->size);
		const int err = item ? schema_read(member->item, json_object_array_get_idx(json, i),
						   item, error)
				     : error_set(error, -ENOMEM, ": out of memory");

		if (err)
			return error_set(error, err, "[%zu]%s", i, error->text);
	}
	return 0;
}

static int read_member(const struct schema_member *member, struct json_object *json, void *value,
		       struct error *error)
{
	if (!json && member->required)
		return error_set(error, -EINVAL, ": is missing");
	if (!json) {
		if (member->type == SCHEMA_NUMBER || member->type == SCHEMA_CHOICE)
			*(int32_t *)value = member->fallback;
		return 0;
	}
	switch (member->type) {
	case SCHEMA_NUMBER:
		return read_number(member, json, value, error);
	case SCHEMA_LIST:
		return read_list(member, json, value, error);
	case SCHEMA_FLAG:
		if (!json_object_is_type(json, json_type_boolean))
			return error_set(error, -EINVAL, ": expected true or false");
		*(bool *)value = json_object_get_boolean(json);
		return 0;
	default:
		return read_text(member, json_text_of(json), value, error);
	}
}

/* Unknown keys are passed over: a later release may add some within the same version. */
int schema_read(const struct schema_member *table, struct json_object *object, void *owner,
		struct error *error)
{
	if (!json_object_is_type(object, json_type_object))
		return error_set(error, -EINVAL, ": expected an object");
	for (const struct schema_member *member = table; member->key; member++) {
		const int err = read_member(member, json_object_object_get(object, member->key),
					    (char *)owner + member->offset, error);

		if (err)
			return error_set(error, err, ".%s%s", member->key, error->text);
	}
	return 0;
}
