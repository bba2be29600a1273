/* SPDX-License-Identifier: BSD-2-Clause */
#include "mapd/monitor.h"

#include <dirent.h>

#include "kernel/rtnl.h"
#include "kernel/sysfs.h"
#include "kernel/uevent.h"
#include "snapshot/hash.h"
#include "util/fd.h"

#define MAX_MESSAGES 4096 /* at a time, so that a storm leaves room for clients */

/* IPv6 gives a tentative address its GID without a word on rtnetlink. */
#define DEVICE_CHANGED (SCAN_DEVICES | SCAN_ADDRESSES)

/* 0 if there are none. */
static uint64_t hash_device_names(void)
{
	DIR *directory = opendir(SYSFS_DEVICES);
	uint64_t hash = 0;

	if (!directory)
		return 0;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_name[0] != '.')
			hash += hash_step(hash_bytes(entry->d_name, strlen(entry->d_name)),
					  entry->d_ino);
	closedir(directory);
	return hash;
}

int monitor_open(struct monitor *monitor, struct scanner *scanner, struct error *error)
{
	*monitor = (struct monitor){ .scanner = scanner,
				     .uevents = -1,
				     .listing = hash_device_names() };
	monitor->route = rtnl_subscribe(NETLINK_ROUTE,
					RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR);
	if (monitor->route < 0)
		return error_wrap(error, monitor->route, "cannot subscribe to rtnetlink");
	if (uevents_arrive())
		monitor->uevents = uevents_open();

	const int err = monitor->uevents >= 0 ? scanner_hold_devices(scanner) : 0;

	return err ? error_wrap(error, err, "cannot wait for verbs events") : 0;
}

void monitor_close(struct monitor *monitor)
{
	fd_close(monitor->route);
	fd_close(monitor->uevents);
}

/* A link's change reaches its addresses, and its port's state and MTU, with no event of theirs. */
static uint32_t read_route_events(struct monitor *monitor)
{
	struct nlmsghdr header;
	uint32_t dirty = 0;

	for (int32_t i = 0; i < MAX_MESSAGES; i++) {
		const ssize_t length = recv(monitor->route, &header, sizeof(header), 0);

		if (length < 0 && errno != ENOBUFS)
			break;
		monitor->overruns += length < 0;
		dirty |= length == sizeof(header) && (header.nlmsg_type == RTM_NEWADDR ||
						      header.nlmsg_type == RTM_DELADDR)
				 ? SCAN_ADDRESSES
				 : SCAN_ALL;
	}
	return dirty;
}

/*
 * A device's removal waits until everyone has closed it, and no verbs event says so. The uevent
 * of its verbs node comes before that wait. After an overrun it may be among the lost ones.
 */
static uint32_t read_uevents(struct monitor *monitor)
{
	const uint32_t flags = monitor->uevents < 0 ? 0 : uevents_read(monitor->uevents);

	if (flags & UEVENT_REMOVAL)
		scanner_release_devices(monitor->scanner);
	monitor->overruns += (flags & UEVENT_OVERRUN) != 0;
	monitor->hotplugged |= flags != 0;
	return flags ? DEVICE_CHANGED : 0;
}

uint32_t monitor_read(struct monitor *monitor)
{
	uint32_t dirty = read_uevents(monitor);

	dirty |= read_route_events(monitor);
	return dirty | (scanner_read_events(monitor->scanner) ? DEVICE_CHANGED : 0);
}

/* Outside the first namespace there is no uevent for a device's rename, or for its arrival. */
uint32_t monitor_check(struct monitor *monitor, bool knows_devices)
{
	const uint64_t listing = hash_device_names();
	const bool leaving = scanner_holds_leaving_device(monitor->scanner);
	/* A device is in sysfs before netlink lists it, and only a uevent says when that is. */
	const bool changed =
		listing != monitor->listing || (listing && !knows_devices && monitor->uevents < 0);

	if (leaving)
		scanner_release_devices(monitor->scanner);
	monitor->listing = listing;
	return leaving || changed ? DEVICE_CHANGED : 0;
}
