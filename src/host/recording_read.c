/* SPDX-License-Identifier: BSD-2-Clause */
#include "host/recording.h"
#include "host/schema_read.h"
#include "util/json_file.h"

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
	size_t ports = 0;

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
		ports += device->ports.count;
	}
	if (ports > RECORDING_MAX_PORTS)
		return error_set(error, -EINVAL,
				 "devices: more than %d ports, the limit for a recording",
				 RECORDING_MAX_PORTS);
	return 0;
}

static int read_host(struct host *host, struct json_object *root, struct error *error)
{
	int err = check_format(root, error);

	if (err)
		return err;
	err = schema_read(schema_host, root, host, error);
	if (err)
		return error_set(error, err, "%s", error->text + 1);
	host_sort(host);
	return check_consistency(host, error);
}

int recording_read(struct host *host, struct json_object *root, struct error *error)
{
	const int err = read_host(host, root, error);

	if (err)
		host_free(host);
	return err;
}

int recording_parse(struct host *host, const char *text, size_t length, struct error *error)
{
	struct json_tokener *reader = json_reader_new();

	if (!reader)
		return error_set(error, -ENOMEM, "out of memory");

	struct json_object *root = json_read_object(reader, text, length, error);
	const int err = root ? recording_read(host, root, error) : -EINVAL;

	json_object_put(root);
	json_tokener_free(reader);
	return err;
}

static int load(struct host *host, const char *path, struct json_file *file, struct error *error)
{
	int err = json_file_read(file, path, RECORDING_MAX_SIZE);

	if (err == -EFBIG)
		return error_set(error, err, RECORDING_TOO_LARGE);
	if (err)
		return error_wrap(error, err, "cannot read the recording");
	if (!file->text.length)
		return error_set(error, -EINVAL, "the file is empty");
	err = recording_parse(host, file->text.data, file->text.length, error);
	if (err == -EINVAL)
		json_file_explain(file, false, error);
	return err;
}

int recording_load(struct host *host, const char *path, struct error *error)
{
	struct json_file file = { 0 };
	const int err = load(host, path, &file, error);

	buffer_free(&file.text);
	return err ? error_set(error, err, "%s: %s", path, error->text) : 0;
}
