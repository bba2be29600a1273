/* SPDX-License-Identifier: BSD-2-Clause */
/* From the kernel to a host: rtnetlink, RDMA netlink, verbs and sysfs. It needs no privilege. */
#ifndef SCAN_SCAN_H
#define SCAN_SCAN_H

#include "scan/scanner.h"

enum scan_sources {
	SCAN_LINKS = 1 << 0,
	SCAN_ADDRESSES = 1 << 1,
	SCAN_DEVICES = 1 << 2,
	SCAN_ALL = SCAN_LINKS | SCAN_ADDRESSES | SCAN_DEVICES,
};

void scanner_close(struct scanner *scanner);

/*
 * Replaces the parts of @host that @sources names, and takes each that is done out of @sources.
 * After a failure, scan the rest again. -EAGAIN means that a change interrupted a dump.
 */
int scan_update(struct scanner *scanner, struct host *host, uint32_t *sources, struct error *error);

/* Fills an empty @host, trying again for a few seconds if it is interrupted. Keeps nothing open. */
int scan_host(struct host *host, struct error *error);

#endif
