/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the kernel's events, marks what they name as stale, and decides when to rebuild the map. */
#include "mapd/monitor.h"

#include <dirent.h>
#include <sys/param.h>

#include "kernel/rtnl.h"
#include "kernel/sysfs.h"
#include "kernel/uevent.h"
#include "scan/verbs.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/hash.h"

#define MAX_MESSAGES 4096 /* per call, so that a storm leaves time for clients */
#define BATCH 64
#define ROUTE_GROUPS \
	(RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | 1U << (RTNLGRP_DCB - 1))
/* One change, such as a failover, is a short burst of events. A longer burst is a storm. */
#define PROMPT_REBUILDS 3
#define FIRST_DELAY (4 * MILLISECOND)
/* A pause grows to this many times a rebuild's cost, so only a large map falls far behind. */
#define DELAY_FOR_COST 40
#define LONGEST_DELAY (1500 * MILLISECOND)
/* A storm is over after this long without an event. */
#define QUIET (50 * MILLISECOND)

/* The start of an rtnetlink event, which is enough to tell which netdev it is about. */
struct route_event {
	struct nlmsghdr header;
	union {
		struct ifinfomsg link;
		struct ifaddrmsg address;
	};
};

static uint64_t hash_names(const char *path, size_t *count)
{
	DIR *directory = opendir(path);
	uint64_t hash = 0;

	if (!directory)
		return 0;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		if (entry->d_name[0] == '.')
			continue;
		hash += hash_step(hash_bytes(entry->d_name, strlen(entry->d_name)), entry->d_ino);
		++*count;
	}
	closedir(directory);
	return hash;
}

int monitor_open(struct monitor *monitor, struct scanner *scanner, size_t devices,
		 struct error *error)
{
	*monitor = (struct monitor){ .scanner = scanner, .uevents = -1 };
	monitor->listing = hash_names(SYSFS_DEVICES, &(size_t){ 0 });
	monitor->route = rtnl_subscribe(NETLINK_ROUTE, ROUTE_GROUPS);
	if (monitor->route < 0)
		return error_wrap(error, monitor->route, "cannot subscribe to rtnetlink");
	if (uevents_arrive())
		monitor->uevents = uevents_open();

	const int err = monitor->uevents >= 0 ? scanner_hold_devices(scanner, devices) : 0;

	return err ? error_wrap(error, err, "cannot wait for verbs events") : 0;
}

void monitor_close(struct monitor *monitor)
{
	fd_close(monitor->route);
	fd_close(monitor->uevents);
}

static uint32_t note_route_event(struct scanner *scanner, const struct route_event *event)
{
	if (event->header.nlmsg_type == RTM_GETDCB || event->header.nlmsg_type == RTM_SETDCB) {
		scanner->stale_qos = true;
		return EVENT_BIT(EVENT_PORT_ADDRESS);
	}
	if (event->header.nlmsg_type == RTM_NEWADDR || event->header.nlmsg_type == RTM_DELADDR) {
		const int32_t ifindex = (int32_t)event->address.ifa_index;

		ifindex_set_add(&scanner->stale_addresses, ifindex);
		return EVENT_BIT(scanner_is_near_port(scanner, ifindex) ? EVENT_PORT_ADDRESS
									: EVENT_ADDRESS);
	}
	ifindex_set_add(&scanner->stale_links, event->link.ifi_index);
	return EVENT_BIT(scanner_is_near_port(scanner, event->link.ifi_index) ? EVENT_PORT
									      : EVENT_LINK);
}

static uint32_t read_route_events(struct monitor *monitor)
{
	struct route_event events[BATCH];
	struct iovec vectors[BATCH];
	struct mmsghdr messages[BATCH];
	uint32_t kinds = 0;

	for (size_t i = 0; i < BATCH; i++) {
		vectors[i] = (struct iovec){ &events[i], sizeof(events[i]) };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &vectors[i], .msg_iovlen = 1 };
	}
	for (int32_t turn = 0; turn < MAX_MESSAGES / BATCH; turn++) {
		const int count = recvmmsg(monitor->route, messages, BATCH, 0, NULL);

		if (count < 0 && errno != ENOBUFS)
			break;
		if (count < 0) {
			monitor->overruns++;
			monitor->scanner->stale_links.all = true;
			kinds |= EVENT_BIT(EVENT_LINK);
		}
		for (int i = 0; i < count; i++)
			if (messages[i].msg_len == sizeof(events[i]))
				kinds |= note_route_event(monitor->scanner, &events[i]);
	}
	return kinds;
}

/*
 * A device's removal waits until every user has closed it, and no verbs event announces that. The
 * uevent for its verbs node comes before the wait. After an overrun, that uevent may have been
 * lost.
 */
static uint32_t read_uevents(struct monitor *monitor)
{
	const uint32_t flags = monitor->uevents < 0 ? 0 : uevents_read(monitor->uevents);

	if (!flags)
		return 0;
	if (flags & UEVENT_REMOVAL)
		scanner_release_leaving(monitor->scanner);
	monitor->overruns += (flags & UEVENT_OVERRUN) != 0;
	monitor->scanner->stale_device_list = true;
	return EVENT_BIT(EVENT_PORT);
}

uint32_t monitor_read(struct monitor *monitor)
{
	uint32_t kinds = read_uevents(monitor);

	kinds |= read_route_events(monitor);

	const uint32_t events = scanner_read_events(monitor->scanner);

	return kinds | (events & VERBS_EVENT_GID ? EVENT_BIT(EVENT_PORT_ADDRESS) : 0) |
	       (events & VERBS_EVENT_OTHER ? EVENT_BIT(EVENT_PORT) : 0);
}

/* A device that begins to leave loses its verbs node, so one listing shows whether any may have. */
static void check_leaving(struct monitor *monitor)
{
	const uint64_t nodes = hash_step(hash_names(SYSFS_VERBS_NODES, &(size_t){ 0 }),
					 monitor->scanner->device_opens);

	if (nodes != monitor->nodes)
		scanner_release_leaving(monitor->scanner);
	monitor->nodes = nodes;
}

/*
 * Outside the initial namespace, no uevent reports a device's rename or arrival, so the names in
 * sysfs are compared. A device appears in sysfs before netlink lists it. Without uevents, the list
 * is therefore read again until netlink has as many devices.
 */
uint32_t monitor_check(struct monitor *monitor)
{
	struct scanner *scanner = monitor->scanner;
	size_t count = 0;
	const uint64_t listing = hash_names(SYSFS_DEVICES, &count);

	check_leaving(monitor);
	scanner->stale_device_list |= listing != monitor->listing ||
				      (count > scanner->devices.count && monitor->uevents < 0);
	monitor->listing = listing;
	return scanner->stale_device_list ? EVENT_BIT(EVENT_PORT) : 0;
}

void pace_note_events(struct pace *pace, uint32_t kinds, int64_t now)
{
	pace->waiting |= kinds;
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
		if (kinds & EVENT_BIT(kind))
			pace->kinds[kind].last_event = now;
}

void pace_begin_rebuild(struct pace *pace)
{
	pace->taken = pace->waiting;
	pace->waiting = 0;
}

static int64_t pause_after(int32_t streak, int64_t cost)
{
	const int64_t longest = MIN(MAX(DELAY_FOR_COST * cost, QUIET), LONGEST_DELAY);
	int64_t delay = streak < PROMPT_REBUILDS ? 0 : FIRST_DELAY;

	for (int32_t i = PROMPT_REBUILDS; i < streak && delay < longest; i++)
		delay *= 4;
	return MIN(delay, longest);
}

void pace_end_rebuild(struct pace *pace, int64_t cost, int64_t now)
{
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++) {
		int32_t *streak = &pace->kinds[kind].streak;

		if (pace->waiting & pace->taken & EVENT_BIT(kind))
			*streak += *streak < INT16_MAX;
		else
			*streak = 0;
		pace->kinds[kind].pause_end = now + pause_after(*streak, cost);
	}
}

int64_t pace_due(const struct pace *pace)
{
	int64_t due = PACE_NEVER;

	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
		if (pace->waiting & EVENT_BIT(kind))
			due = MIN(due, MIN(pace->kinds[kind].pause_end,
					   pace->kinds[kind].last_event + QUIET));
	return due;
}

bool pace_is_storm(const struct pace *pace)
{
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
		if (pace->kinds[kind].streak >= PROMPT_REBUILDS)
			return true;
	return false;
}
