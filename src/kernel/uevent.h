/* SPDX-License-Identifier: BSD-2-Clause */
/* Receives the kernel's uevents about RDMA devices. */
#ifndef KERNEL_UEVENT_H
#define KERNEL_UEVENT_H

#include <stdbool.h>
#include <stdint.h>

enum uevent_flags {
	UEVENT_CHANGE = 1 << 0,	 /* a device may have come, gone or been renamed */
	UEVENT_REMOVAL = 1 << 1, /* a device may be leaving */
	UEVENT_OVERRUN = 1 << 2, /* uevents were lost; the other two flags are set too */
};

/*
 * True if this namespace gets uevents. The kernel sends them only to network namespaces that the
 * initial user namespace owns.
 */
bool uevents_arrive(void);
/* Returns a non-blocking socket, or a negative errno. */
int uevents_open(void);
/* Reads the waiting uevents, and returns enum uevent_flags. */
uint32_t uevents_read(int fd);

#endif
