/* SPDX-License-Identifier: BSD-2-Clause */
#include "host/recording.h"
#include "host/schema.h"
#include "util/encoding.h"
#include "util/json_reader.h"
#include "util/text.h"

/* Messages grow from the inside out: ": expected ...", ".mtu: ...", "[3].mtu: ...". */

static int read_members(const struct schema_member *table, struct json_object *object, void *owner,
			struct error *error);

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
		const int err = item ? read_members(member->item,
						    json_object_array_get_idx(json, i), item, error)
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
static int read_members(const struct schema_member *table, struct json_object *object, void *owner,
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

static int check_format(struct json_object *root, struct error *error)
{
	const char *format = json_text_of(json_object_object_get(root, "format"));
	struct json_object *version = json_object_object_get(root, "version");

	if (!format || strcmp(format, SCHEMA_FORMAT) != 0)
		return error_set(error, -EINVAL,
				 "not a recording: \"format\" is not \"" SCHEMA_FORMAT
				 "\". Make one with rdma-mapctl record");
	if (!json_object_is_type(version, json_type_int) || json_object_get_int64(version) < 1)
		return error_set(error, -EINVAL, "version: expected a whole number from 1");
	if (json_object_get_int64(version) > SCHEMA_VERSION)
		return error_set(error, -EINVAL,
				 "the recording has version %s, and this release reads up to %d. "
				 "Use a later rdma-mapd",
				 json_object_get_string(version), SCHEMA_VERSION);
	return 0;
}

static int check_device(const struct host_device *device, struct error *error)
{
	ARRAY_FOR_EACH(port, device->ports) {
		if (port > device->ports.items && port[-1].number == port->number)
			return error_set(error, -EINVAL, "devices: %s has port %d twice",
					 device->name, port->number);
		for (size_t i = 1; i < port->gids.count; i++)
			if (port->gids.items[i - 1].index == port->gids.items[i].index)
				return error_set(
					error, -EINVAL, "devices: %s:%d has GID index %d twice",
					device->name, port->number, port->gids.items[i].index);
	}
	return 0;
}

static int check_consistency(const struct host *host, struct error *error)
{
	ARRAY_FOR_EACH(link, host->links)
		if (link > host->links.items && link[-1].ifindex == link->ifindex)
			return error_set(error, -EINVAL, "links: ifindex %d is there twice",
					 link->ifindex);
	ARRAY_FOR_EACH(address, host->addresses) {
		if (!host_find_link(host, address->ifindex))
			return error_set(
				error, -EINVAL,
				"addresses: %s is on ifindex %d, which is not among the links",
				IP_TEXT(&address->address), address->ifindex);
		if ((size_t)address->prefix_len > 8 * ip_length(&address->address))
			return error_set(error, -EINVAL, "addresses: %s cannot have prefix_len %d",
					 IP_TEXT(&address->address), address->prefix_len);
	}
	ARRAY_FOR_EACH(device, host->devices) {
		if (device > host->devices.items && device[-1].index == device->index)
			return error_set(error, -EINVAL, "devices: index %d is there twice",
					 device->index);
		if (check_device(device, error))
			return -EINVAL;
	}
	return 0;
}

static int read_host(struct host *host, struct json_object *root, struct error *error)
{
	int err = check_format(root, error);

	if (err)
		return err;
	err = read_members(schema_host, root, host, error);
	if (err)
		return error_set(error, err, "%s", error->text + 1);
	host_sort(host);
	return check_consistency(host, error);
}

int recording_parse(struct host *host, const char *text, size_t length, struct error *error)
{
	struct json_tokener *reader = json_reader_new();

	if (!reader)
		return error_set(error, -ENOMEM, "out of memory");

	struct json_object *root = json_read_object(reader, text, length, error);
	const int err = root ? read_host(host, root, error) : -EINVAL;

	json_object_put(root);
	json_tokener_free(reader);
	if (err)
		host_free(host);
	return err;
}

static int load(struct host *host, const char *path, struct buffer *text, struct error *error)
{
	int err =
		buffer_read_file(text, strcmp(path, "-") ? path : "/dev/stdin", RECORDING_MAX_SIZE);

	if (err == -EFBIG)
		return error_set(error, err, "larger than %d MiB, the limit for a recording",
				 RECORDING_MAX_SIZE >> 20);
	if (!err)
		err = encoding_to_utf8(text);
	if (err)
		return error_wrap(error, err, "cannot read the recording");
	if (!text->length)
		return error_set(error, -EINVAL, "the file is empty");
	return recording_parse(host, text->data, text->length, error);
}

int recording_load(struct host *host, const char *path, struct error *error)
{
	struct buffer text = { 0 };
	const int err = load(host, path, &text, error);

	buffer_free(&text);
	return err ? error_set(error, err, "%s: %s", path, error->text) : 0;
}
