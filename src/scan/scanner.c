/* SPDX-License-Identifier: BSD-2-Clause */
#include "scan/scanner.h"

bool ifindex_set_has(const struct ifindex_set *set, int32_t ifindex)
{
	for (uint32_t i = 0; !set->all && i < set->count; i++)
		if (set->items[i] == ifindex)
			return true;
	return set->all;
}

void ifindex_set_add(struct ifindex_set *set, int32_t ifindex)
{
	if (ifindex <= 0 || ifindex_set_has(set, ifindex))
		return;
	if (set->count < SCAN_MAX_NETDEVS)
		set->items[set->count++] = ifindex;
	else
		set->all = true;
}

static bool is_polled(const struct scan_device *device)
{
	return (!device->verbs || device->failed) && !device->excluded;
}

static bool has_infiniband(const struct host_device *device)
{
	ARRAY_FOR_EACH(port, device->ports)
		if (port->transport == RDMAMAP_TRANSPORT_IB)
			return true;
	return false;
}

static bool is_one_of(const struct scan_device *state, const struct host_device *device,
		      enum scan_devices which)
{
	switch (which) {
	case SCAN_DEVICES_POLLED:
		return is_polled(state);
	case SCAN_DEVICES_UNSETTLED:
		return state->unsettled;
	case SCAN_DEVICES_SILENT:
		return !state->verbs || has_infiniband(device);
	default:
		return true;
	}
}

bool scanner_mark_devices(struct scanner *scanner, const struct host *host, enum scan_devices which)
{
	bool any = false;

	for (size_t i = 0; i < scanner->devices.count; i++) {
		struct scan_device *state = &scanner->devices.items[i];

		if (!is_one_of(state, &host->devices.items[i], which))
			continue;
		any = state->stale = true;
		state->stale_pkeys |=
			which == SCAN_DEVICES_SILENT && !state->verbs && !state->excluded;
	}
	return any;
}

bool scanner_is_polling(const struct scanner *scanner)
{
	ARRAY_FOR_EACH(device, scanner->devices)
		if (is_polled(device))
			return true;
	return false;
}

bool scanner_is_near_port(const struct scanner *scanner, int32_t ifindex)
{
	return ARRAY_FIND_NUMBER(scanner->near_ports, ifindex) != NULL;
}

void scanner_settle(struct scanner *scanner)
{
	ARRAY_FOR_EACH(device, scanner->devices)
		device->unsettled = false;
}
