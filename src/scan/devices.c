/* SPDX-License-Identifier: BSD-2-Clause */
/* Which RDMA devices there are. */
#include <stdio.h>

#include "kernel/nldev.h"
#include "scan/parts.h"
#include "scan/reach.h"
#include "scan/verbs.h"
#include "util/text.h"

#define TRIES 4

static void remove_unlisted(struct scanner *scanner, struct host *host, const nldev_list *list)
{
	for (size_t i = host->devices.count; i-- > 0;) {
		if (ARRAY_FIND_NUMBER(*list, host->devices.items[i].index))
			continue;
		scan_verbs_close(&scanner->devices.items[i]);
		host_free_ports(&host->devices.items[i]);
		ARRAY_REMOVE(scanner->devices, i);
		ARRAY_REMOVE(host->devices, i);
		scanner->stale_probes = true;
	}
}

static int add_device(struct scanner *scanner, struct host *host, const struct nldev_device *listed)
{
	const uint64_t guid = listed->node_guid;

	if (ARRAY_APPEND(scanner->devices, { .index = listed->index,
					     .node_type = listed->node_type,
					     .stale_pkeys = true }))
		return -ENOMEM;

	struct host_device *device = ARRAY_ADD(host->devices);

	if (!device) {
		scanner->devices.count--;
		return -ENOMEM;
	}
	device->index = listed->index;
	device->management_only = listed->management_only;
	device->pcie_speed = device->pcie_width = -1;
	device->pcie_max_speed = device->pcie_max_width = -1;
	snprintf(device->node_guid, sizeof(device->node_guid), "%04x:%04x:%04x:%04x",
		 (uint16_t)(guid >> 48), (uint16_t)(guid >> 32), (uint16_t)(guid >> 16),
		 (uint16_t)guid);
	scanner->stale_probes = true;
	/* One that comes from another namespace need not be the last. */
	if (device > host->devices.items && device[-1].index > device->index) {
		ARRAY_SORT_BY_NUMBER(scanner->devices);
		ARRAY_SORT_BY_NUMBER(host->devices);
	}
	return 0;
}

/* A device that is new, or has a new name, becomes stale. */
static int update_list(struct scanner *scanner, struct host *host, const nldev_list *list)
{
	remove_unlisted(scanner, host, list);
	for (size_t i = 0; i < list->count; i++) {
		const struct nldev_device *listed = &list->items[i];
		const int err = host_find_device(host, listed->index)
					? 0
					: add_device(scanner, host, listed);

		if (err)
			return err;

		struct host_device *device = &host->devices.items[i];

		scanner->devices.items[i].stale |= strcmp(device->name, listed->name) != 0;
		TEXT_COPY(device->name, listed->name);
		TEXT_COPY(device->firmware, listed->firmware);
	}
	return 0;
}

static int read_list(struct scanner *scanner, struct host *host)
{
	nldev_list list = { 0 };
	int err = nldev_list_devices(&scanner->rdma, &list, NULL, NULL);

	if (!err)
		err = update_list(scanner, host, &list);
	free(list.items);
	scanner->stale_device_list = err != 0;
	return err;
}

/* Trouble with a device may be that it has left or been renamed, and then the list is stale. */
static int read_stale(struct scanner *scanner, struct host *host)
{
	int err = 0;

	for (size_t i = 0; !err && i < host->devices.count; i++)
		if (scanner->devices.items[i].stale)
			err = scan_device(scanner, host, &scanner->devices.items[i],
					  &host->devices.items[i]);
	scan_verbs_forget_list(scanner);
	return err;
}

int scan_devices(struct scanner *scanner, struct host *host)
{
	int err = reach_mark_devices(scanner, host, &scanner->stale_addresses);
	int32_t turn = 0;

	while (!err) {
		const int listed = scanner->stale_device_list ? read_list(scanner, host) : 0;

		err = listed && listed != -EAGAIN ? listed : read_stale(scanner, host);
		if (!scanner->stale_device_list)
			break;
		if (!err && ++turn == TRIES)
			err = -EAGAIN;
	}
	/* To keep it would pin ib_core. */
	netlink_close(&scanner->rdma);
	return err;
}
