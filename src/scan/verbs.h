/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads what only an open device provides: limits, MTUs, whole GID tables and events. */
#ifndef SCAN_VERBS_H
#define SCAN_VERBS_H

#include "scan/scanner.h"

/* Opens the device unless it is open. Fails with -ENODEV if libibverbs does not list it. */
int scan_verbs_open(struct scanner *scanner, struct scan_device *device);
/*
 * Returns the open_error text for a result of scan_verbs_open(). It is empty if the static
 * rdma-mapctl merely lacks a provider: the device's node is usable, so other programs may open it.
 */
const char *scan_verbs_open_error(int err);
void scan_verbs_close(struct scan_device *device);
/* Frees the device list that scan_verbs_open() keeps. Call it after opening a batch of devices. */
void scan_verbs_forget_list(struct scanner *scanner);
/* True if all the devices that are open may stay open. */
bool scan_verbs_can_hold(const struct scanner *scanner);

/*
 * Fills in the limits, MTUs and GID tables of a device whose ports are listed. A port whose
 * gid_table_size stays -1 has not been read.
 */
int scan_verbs_read(struct ibv_context *verbs, struct host_device *device);

/*
 * Keeps up to @most devices open from now on, because only an open device reports changes to its
 * tables. An open device cannot be removed, so call scanner_release_leaving() as soon as a uevent
 * reports a removal.
 */
int scanner_hold_devices(struct scanner *scanner, size_t most);
/* Closes the devices that have begun to leave. */
void scanner_release_leaving(struct scanner *scanner);

enum verbs_events {
	VERBS_EVENT_GID = 1 << 0,
	VERBS_EVENT_OTHER = 1 << 1,
};

/* Reads the waiting events, and marks their devices as stale. Returns enum verbs_events. */
uint32_t scanner_read_events(struct scanner *scanner);

#endif
