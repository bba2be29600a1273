/* SPDX-License-Identifier: BSD-2-Clause */
/* Receives the kernel's uevents, and picks out those about RDMA devices. */
#include "kernel/uevent.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "kernel/rtnl.h"
#include "util/fd.h"

#define INITIAL_USER_NAMESPACE 0xEFFFFFFDU
#define KERNEL_GROUP 1	  /* the multicast group that udev itself reads */
#define MAX_MESSAGES 4096 /* per call, so that a storm leaves time for other work */

#define HOLDS(message, length, text) memmem(message, (size_t)(length), text, sizeof(text) - 1)

bool uevents_arrive(void)
{
	const int netns = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	const int owner = netns < 0 ? -1 : ioctl(netns, NS_GET_USERNS);
	struct stat status;
	const bool initial =
		owner >= 0 && fstat(owner, &status) == 0 && status.st_ino == INITIAL_USER_NAMESPACE;

	fd_close(owner);
	fd_close(netns);
	return initial;
}

int uevents_open(void)
{
	return rtnl_subscribe(NETLINK_KOBJECT_UEVENT, KERNEL_GROUP);
}

/* A uevent only triggers a new scan, so there is no need to check who sent it. */
uint32_t uevents_read(int fd)
{
	char message[4096];
	uint32_t flags = 0;

	for (int32_t i = 0; i < MAX_MESSAGES; i++) {
		const ssize_t length = recv(fd, message, sizeof(message), 0);

		if (length < 0 && errno != ENOBUFS)
			break;
		if (length < 0)
			flags |= UEVENT_CHANGE | UEVENT_REMOVAL | UEVENT_OVERRUN;
		else if (HOLDS(message, length, "\0SUBSYSTEM=infiniband") ||
			 HOLDS(message, length, "\0DEVNAME=infiniband/"))
			flags |= UEVENT_CHANGE |
				 (HOLDS(message, length, "\0ACTION=remove\0") ? UEVENT_REMOVAL : 0);
	}
	return flags;
}
