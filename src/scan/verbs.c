/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens devices with libibverbs, and reads their limits, MTUs, GID tables and events. */
#include "scan/verbs.h"

#include <fcntl.h>
#include <stdlib.h>

#include "kernel/nldev.h"
#include "kernel/verbs.h"
#include "util/fd.h"
#include "util/linkage.h"

/* The kernel takes the length of the buffer as a 16-bit number. */
#define MAX_TABLE_ENTRIES (UINT16_MAX / sizeof(struct ibv_gid_entry))

int scanner_hold_devices(struct scanner *scanner, size_t most)
{
	scanner->events = epoll_create1(EPOLL_CLOEXEC);
	if (scanner->events < 0)
		return negative_errno();
	scanner->most_held = most ? most : 1;
	return 0;
}

bool scan_verbs_can_hold(const struct scanner *scanner)
{
	size_t open = 0;

	ARRAY_FOR_EACH(device, scanner->devices)
		open += device->verbs != NULL;
	return open <= scanner->most_held;
}

void scan_verbs_close(struct scan_device *device)
{
	if (device->verbs)
		ibv_close_device(device->verbs);
	device->verbs = NULL;
}

/* Closes a device. The next scan lists the devices, and reopens this one if it is still there. */
static void release(struct scanner *scanner, struct scan_device *device)
{
	scan_verbs_close(device);
	scanner->stale_device_list = device->stale = true;
}

void scanner_release_leaving(struct scanner *scanner)
{
	ARRAY_FOR_EACH(device, scanner->devices)
		if (device->verbs && verbs_is_leaving(device->verbs, device->inode))
			release(scanner, device);
}

static uint32_t read_events(struct scanner *scanner, struct scan_device *device)
{
	struct ibv_async_event event;
	uint32_t events = 0;
	bool fatal = false;

	while (ibv_get_async_event(device->verbs, &event) == 0) {
		events |= event.event_type == IBV_EVENT_GID_CHANGE ? VERBS_EVENT_GID
								   : VERBS_EVENT_OTHER;
		fatal |= event.event_type == IBV_EVENT_DEVICE_FATAL;
		device->stale_pkeys |= event.event_type == IBV_EVENT_PKEY_CHANGE;
		device->stale = true;
		ibv_ack_async_event(&event);
	}
	/* If a driver allows removal while it is in use, the open context stops working. */
	if (!fatal && errno == EAGAIN)
		return events;
	release(scanner, device);
	return events | VERBS_EVENT_OTHER;
}

uint32_t scanner_read_events(struct scanner *scanner)
{
	struct epoll_event ready[64];
	const int count =
		scanner->most_held ? epoll_wait(scanner->events, ready, ARRAY_SIZE(ready), 0) : 0;
	uint32_t events = 0;

	for (int i = 0; i < count; i++) {
		struct scan_device *device =
			ARRAY_FIND_NUMBER(scanner->devices, (int32_t)ready[i].data.u32);

		if (device && device->verbs)
			events |= read_events(scanner, device);
	}
	return events;
}

static int listen_to(const struct scanner *scanner, struct scan_device *device)
{
	device->inode = verbs_inode(device->verbs);
	if (fcntl(device->verbs->async_fd, F_SETFL, O_NONBLOCK) < 0)
		return negative_errno();
	return fd_poll_for(scanner->events, device->verbs->async_fd, (uint32_t)device->index);
}

void scan_verbs_forget_list(struct scanner *scanner)
{
	if (scanner->verbs_devices)
		ibv_free_device_list(scanner->verbs_devices);
	scanner->verbs_devices = NULL;
	scanner->verbs_devices_whole = false;
}

static void list_devices(void *context)
{
	struct scanner *scanner = context;

	scan_verbs_forget_list(scanner);
	scanner->verbs_devices = verbs_list();
	scanner->verbs_error =
		scanner->verbs_devices || errno == ENOSYS ? -ENODEV : negative_errno();
}

/* libibverbs relies on a single dump, which can skip a device. So a miss is checked again. */
static int find_device(struct scanner *scanner, int32_t index, struct ibv_device **found)
{
	if (!scanner->verbs_devices && !scanner->verbs_devices_whole)
		list_devices(scanner);
	*found = verbs_find(scanner->verbs_devices, index);
	if (!*found && !scanner->verbs_devices_whole) {
		nldev_list list = { 0 };

		scanner->verbs_devices_whole =
			nldev_list_devices(&scanner->rdma, &list, list_devices, scanner) == 0;
		free(list.items);
		*found = verbs_find(scanner->verbs_devices, index);
	}
	return *found ? 0 : scanner->verbs_error;
}

/* libibverbs does not list a device whose node is missing, as in a container. */
static int why_unlisted(struct scanner *scanner, int32_t index)
{
	const struct nldev_node node = nldev_verbs_node(&scanner->rdma, index);

	if (!node.name[0])
		return -ENODEV;

	const int err = verbs_check_node(node.name);

	if (linkage_is_static())
		return err ? err : VERBS_NO_PROVIDER;
	return err == -ENOENT ? err : -ENODEV;
}

const char *scan_verbs_open_error(int err)
{
	return err && err != VERBS_NO_PROVIDER ? verbs_strerror(err) : "";
}

int scan_verbs_open(struct scanner *scanner, struct scan_device *device)
{
	struct ibv_device *listed = NULL;

	if (device->verbs)
		return 0;

	int err = find_device(scanner, device->index, &listed);

	if (err == -ENODEV)
		return why_unlisted(scanner, device->index);
	if (!err)
		err = verbs_check_node(listed->dev_name);
	if (err)
		return err;
	errno = 0;
	device->verbs = ibv_open_device(listed);
	if (!device->verbs)
		return negative_errno();
	scanner->device_opens++;
	return scanner->most_held ? listen_to(scanner, device) : 0;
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
		room += port->gid_table_size > 0 ? (size_t)port->gid_table_size : 0;
	room = room < MAX_TABLE_ENTRIES ? room : MAX_TABLE_ENTRIES;

	struct ibv_gid_entry *entries = calloc(room, sizeof(*entries));

	if (!entries)
		return -ENOMEM;

	const ssize_t count = ibv_query_gid_table(verbs, entries, room, 0);

	ARRAY_FOR_EACH(port, device->ports)
		if (!err && port->gid_table_size > 0)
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
		err = verbs_query_port(verbs, port->number, &attributes);
		if (err == -ERANGE)
			continue;
		if (err)
			return err;
		port->active_mtu = mtu_bytes(attributes.active_mtu);
		port->max_mtu = mtu_bytes(attributes.max_mtu);
		port->gid_table_size = attributes.gid_tbl_len;
	}
	return 0;
}

int scan_verbs_read(struct ibv_context *verbs, struct host_device *device)
{
	int err = read_attributes(verbs, device);

	if (!err)
		err = read_tables(verbs, device);
	if (!err)
		return 0;
	ARRAY_FOR_EACH(port, device->ports) {
		port->gids.count = 0;
		port->gid_table_size = -1;
	}
	return err;
}
