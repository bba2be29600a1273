/* SPDX-License-Identifier: BSD-2-Clause */
/* What only an open device tells: limits, MTUs, whole GID tables in one call, and events. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernel/verbs.h"
#include "scan/scanner.h"
#include "util/fd.h"
#include "util/text.h"

#define NODES "/dev/infiniband/"

/* The length of the buffer travels in 16 bits. */
#define MAX_TABLE_ENTRIES (UINT16_MAX / sizeof(struct ibv_gid_entry))

int scanner_hold_devices(struct scanner *scanner)
{
	scanner->events = epoll_create1(EPOLL_CLOEXEC);
	scanner->holds_devices = scanner->events >= 0;
	return scanner->holds_devices ? 0 : negative_errno();
}

static void close_context(struct scanner *scanner, size_t position)
{
	ibv_close_device(scanner->contexts.items[position].verbs);
	scanner->contexts.items[position] = scanner->contexts.items[--scanner->contexts.count];
}

void scanner_release_devices(struct scanner *scanner)
{
	while (scanner->contexts.count)
		close_context(scanner, 0);
	free(scanner->contexts.items);
	memset(&scanner->contexts, 0, sizeof(scanner->contexts));
}

bool scanner_read_events(struct scanner *scanner)
{
	struct ibv_async_event event;
	bool any = false;

	for (size_t i = scanner->contexts.count; i-- > 0;) {
		bool fatal = false;

		while (ibv_get_async_event(scanner->contexts.items[i].verbs, &event) == 0) {
			fatal |= event.event_type == IBV_EVENT_DEVICE_FATAL;
			ibv_ack_async_event(&event);
			any = true;
		}
		/* A driver that can be unplugged under its users leaves them a dead context. */
		if (fatal || errno != EAGAIN) {
			close_context(scanner, i);
			any = true;
		}
	}
	return any;
}

bool scanner_holds_leaving_device(const struct scanner *scanner)
{
	ARRAY_FOR_EACH(context, scanner->contexts)
		if (access(context->verbs->device->dev_path, F_OK) < 0 && errno == ENOENT)
			return true;
	return false;
}

bool scanner_hears_all(const struct scanner *scanner, const struct host *host)
{
	ARRAY_FOR_EACH(device, host->devices)
		if (device->open_error[0])
			return false;
	return scanner->contexts.count == host->devices.count;
}

static int listen_to(const struct scanner *scanner, const struct ibv_context *verbs)
{
	if (fcntl(verbs->async_fd, F_SETFL, O_NONBLOCK) < 0)
		return negative_errno();
	return fd_poll_for(scanner->events, verbs->async_fd, 0);
}

static int find_device(struct scanner *scanner, int32_t index, struct ibv_device **found)
{
	if (!scanner->verbs_devices)
		scanner->verbs_devices = ibv_get_device_list(NULL);
	if (!scanner->verbs_devices)
		return errno == ENOSYS ? -ENODEV : negative_errno();
	*found = verbs_find(scanner->verbs_devices, index);
	return *found ? 0 : -ENODEV;
}

/* Where it may not open the node, libibverbs waits 5 s for udev, and then gives another cause. */
static int check_node(const struct ibv_device *device)
{
	char path[sizeof(NODES) + sizeof(device->dev_name)];

	snprintf(path, sizeof(path), NODES "%s", device->dev_name);
	return eaccess(path, R_OK | W_OK) < 0 ? negative_errno() : 0;
}

static int open_context(struct scanner *scanner, int32_t index, struct ibv_context **verbs)
{
	struct ibv_device *device = NULL;

	ARRAY_FOR_EACH(context, scanner->contexts) {
		*verbs = context->verbs;
		if (context->index == index)
			return 0;
	}

	int err = find_device(scanner, index, &device);

	if (!err)
		err = check_node(device);
	if (err)
		return err;
	errno = 0;
	*verbs = ibv_open_device(device);
	if (!*verbs)
		return negative_errno();
	if (ARRAY_APPEND(scanner->contexts, { *verbs, index })) {
		ibv_close_device(*verbs);
		return -ENOMEM;
	}
	err = scanner->holds_devices ? listen_to(scanner, *verbs) : 0;
	if (err)
		close_context(scanner, scanner->contexts.count - 1);
	return err;
}

static int add_entries(struct host_port *port, const struct ibv_gid_entry *entries, size_t count)
{
	for (const struct ibv_gid_entry *entry = entries; entry < entries + count; entry++) {
		if (entry->port_num != (uint32_t)port->number)
			continue;

		struct host_gid *gid = ARRAY_ADD(port->gids);

		if (!gid)
			return -ENOMEM;
		gid->index = (int32_t)entry->gid_index;
		gid->type = host_gid_type(port, entry->gid_type == IBV_GID_TYPE_ROCE_V2);
		gid->ifindex = (int32_t)entry->ndev_ifindex;
		memcpy(gid->gid, entry->gid.raw, GID_BYTES);
	}
	return 0;
}

static int read_one_by_one(struct ibv_context *verbs, struct host_port *port)
{
	struct ibv_gid_entry entry;
	int err = 0;

	for (int32_t index = 0; !err && index < port->gid_table_size; index++) {
		err = -ibv_query_gid_ex(verbs, (uint32_t)port->number, (uint32_t)index, &entry, 0);
		if (!err)
			err = add_entries(port, &entry, 1);
		else if (err == -ENODATA)
			err = 0;
	}
	return err;
}

static int read_tables(struct ibv_context *verbs, struct host_device *device)
{
	size_t room = 1;
	int err = 0;

	ARRAY_FOR_EACH(port, device->ports)
		room += (size_t)port->gid_table_size;
	room = room < MAX_TABLE_ENTRIES ? room : MAX_TABLE_ENTRIES;

	struct ibv_gid_entry *entries = calloc(room, sizeof(*entries));

	if (!entries)
		return -ENOMEM;

	const ssize_t count = ibv_query_gid_table(verbs, entries, room, 0);

	ARRAY_FOR_EACH(port, device->ports)
		if (!err)
			err = count >= 0 ? add_entries(port, entries, (size_t)count)
					 : read_one_by_one(verbs, port);
	free(entries);
	return err;
}

static int32_t mtu_bytes(enum ibv_mtu mtu)
{
	return mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096 ? 128 << mtu : -1;
}

static int read_attributes(struct ibv_context *verbs, struct host_device *device)
{
	struct ibv_device_attr limits;
	struct ibv_port_attr attributes;
	int err = -abs(ibv_query_device(verbs, &limits));

	if (err)
		return err;
	device->max_qp_rd_atom = limits.max_qp_rd_atom;
	device->max_qp_init_rd_atom = limits.max_qp_init_rd_atom;
	device->max_res_rd_atom = limits.max_res_rd_atom;
	ARRAY_FOR_EACH(port, device->ports) {
		err = -abs(ibv_query_port(verbs, (uint8_t)port->number, &attributes));
		if (err)
			return err;
		port->active_mtu = mtu_bytes(attributes.active_mtu);
		port->max_mtu = mtu_bytes(attributes.max_mtu);
		port->gid_table_size = attributes.gid_tbl_len;
	}
	return 0;
}

int verbs_read_device(struct scanner *scanner, struct host_device *device)
{
	struct ibv_context *verbs = NULL;
	int err = open_context(scanner, device->index, &verbs);

	if (!err)
		err = read_attributes(verbs, device);
	if (!err)
		err = read_tables(verbs, device);
	if (!err || scan_out_of_resources(err))
		return err ? err : 1;
	ARRAY_FOR_EACH(port, device->ports)
		port->gids.count = 0;
	TEXT_COPY(device->open_error, verbs_strerror(err));
	return 0;
}

static bool is_worth_holding(const struct scan_context *context, const struct host *host)
{
	ARRAY_FOR_EACH(device, host->devices)
		if (device->index == context->index)
			return !device->open_error[0];
	return false;
}

void verbs_finish(struct scanner *scanner, const struct host *host)
{
	for (size_t i = scanner->contexts.count; i-- > 0;)
		if (!scanner->holds_devices || !is_worth_holding(&scanner->contexts.items[i], host))
			close_context(scanner, i);
	if (scanner->verbs_devices)
		ibv_free_device_list(scanner->verbs_devices);
	scanner->verbs_devices = NULL;
}
