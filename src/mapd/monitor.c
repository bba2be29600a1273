/* SPDX-License-Identifier: BSD-2-Clause */
#include "mapd/monitor.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <linux/rtnetlink.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "snapshot/hash.h"

#define INITIAL_USER_NAMESPACE 0xEFFFFFFDU
#define KERNEL_UEVENTS 1
#define RECEIVE_BUFFER (1 << 20)
#define MAX_MESSAGES 4096 /* at a time, so that a storm leaves room for clients */

/* IPv6 gives a tentative address its GID without a word on rtnetlink. */
#define DEVICE_CHANGED (SCAN_DEVICES | SCAN_ADDRESSES)

static int subscribe(int protocol, uint32_t groups)
{
	const struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = groups };
	const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);
	const int size = RECEIVE_BUFFER;

	if (fd < 0)
		return negative_errno();
	setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
	if (bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;

	const int err = negative_errno();

	close(fd);
	return err;
}

/* The kernel sends them only to network namespaces that the initial user namespace owns. */
static bool uevents_arrive(void)
{
	const int netns = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	const int owner = netns < 0 ? -1 : ioctl(netns, NS_GET_USERNS);
	struct stat status;
	const bool initial =
		owner >= 0 && fstat(owner, &status) == 0 && status.st_ino == INITIAL_USER_NAMESPACE;

	if (owner >= 0)
		close(owner);
	if (netns >= 0)
		close(netns);
	return initial;
}

/* 0 if there are none. */
static uint64_t hash_device_names(void)
{
	DIR *directory = opendir("/sys/class/infiniband");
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
	monitor->route =
		subscribe(NETLINK_ROUTE, RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR);
	if (monitor->route < 0)
		return error_wrap(error, monitor->route, "cannot subscribe to rtnetlink");
	if (uevents_arrive())
		monitor->uevents = subscribe(NETLINK_KOBJECT_UEVENT, KERNEL_UEVENTS);

	const int err = monitor->uevents >= 0 ? scanner_hold_devices(scanner) : 0;

	return err ? error_wrap(error, err, "cannot wait for verbs events") : 0;
}

void monitor_close(struct monitor *monitor)
{
	if (monitor->route >= 0)
		close(monitor->route);
	if (monitor->uevents >= 0)
		close(monitor->uevents);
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

#define HOLDS(message, length, text) (memmem(message, length, text, sizeof(text) - 1) != NULL)

/*
 * A device's removal waits until everyone has closed it, and no verbs event says so. The uevent
 * of its verbs node comes before that wait. After an overrun it may be among the lost ones.
 */
static uint32_t read_uevents(struct monitor *monitor)
{
	char message[4096];
	uint32_t dirty = 0;

	for (int32_t i = 0; monitor->uevents >= 0 && i < MAX_MESSAGES; i++) {
		const ssize_t received = recv(monitor->uevents, message, sizeof(message), 0);
		const size_t length = received < 0 ? 0 : (size_t)received;

		if (received < 0 && errno != ENOBUFS)
			break;
		if (received >= 0 && !HOLDS(message, length, "\0SUBSYSTEM=infiniband") &&
		    !HOLDS(message, length, "\0DEVNAME=infiniband/"))
			continue;
		monitor->overruns += received < 0;
		if (received < 0 || HOLDS(message, length, "\0ACTION=remove\0"))
			scanner_release_devices(monitor->scanner);
		monitor->hotplugged = true;
		dirty = DEVICE_CHANGED;
	}
	return dirty;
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
	/* A device is in sysfs before netlink lists it. Without uevents, nothing says when it does.
	 */
	const bool changed =
		listing != monitor->listing || (listing && !knows_devices && monitor->uevents < 0);

	if (leaving)
		scanner_release_devices(monitor->scanner);
	monitor->listing = listing;
	return leaving || changed ? DEVICE_CHANGED : 0;
}
