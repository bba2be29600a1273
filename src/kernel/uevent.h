/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's uevents about RDMA devices. */
#ifndef KERNEL_UEVENT_H
#define KERNEL_UEVENT_H

#include <stdbool.h>
#include <stdint.h>

enum uevent_flags {
	UEVENT_CHANGE = 1 << 0,	 /* a device may have come, gone or been renamed */
	UEVENT_REMOVAL = 1 << 1, /* one may be going */
	UEVENT_OVERRUN = 1 << 2, /* some were lost, so the other two are set too */
};

/* The kernel sends them only to network namespaces that the initial user namespace owns. */
bool uevents_arrive(void);
/* Returns a socket that does not block. */
int uevents_open(void);
/* Reads what waits, and returns enum uevent_flags. */
uint32_t uevents_read(int fd);

#endif
