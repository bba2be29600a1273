/* SPDX-License-Identifier: BSD-2-Clause */
/* From the kernel to a host: rtnetlink, RDMA netlink, verbs and sysfs. It needs no privilege. */
#ifndef SCAN_SCAN_H
#define SCAN_SCAN_H

#include "scan/scanner.h"

/* For an empty host, with everything stale. @config must outlive it. NULL if memory ran out. */
struct scanner *scanner_new(const struct config *config);
void scanner_free(struct scanner *scanner);

/*
 * Reads the stale parts of @host again; only this scanner may have filled it. What fails stays
 * stale. After -EAGAIN all the rest has been read, and the host is sound.
 */
int scan_update(struct scanner *scanner, struct host *host, struct error *error);

/* Fills an empty @host. It opens one device at a time, and keeps nothing open. */
int scan_host(struct host *host, const struct config *config, struct error *error);

#endif
