/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the parts of a host that the map does not need. The daemon calls none of this. */
#ifndef SCAN_DETAILS_H
#define SCAN_DETAILS_H

#include "host/host.h"
#include "util/error.h"

/* Reads the routes and rules, the PCI tree, the cards' settings and the caller's limits. */
int scan_details(struct host *host, struct error *error);

/*
 * Reads what host.h marks as activity: the ARP settings, the PCIe links, the listens, nvmet's
 * ports, the kernel's counts of outages, what the PCI bridges redirect, the GSI queue pairs of
 * soft-RoCE ports, and whether the caller can open rdma_cm. Call scan_details() first. This cannot
 * fail: what cannot be read is marked as missing.
 */
void scan_activity(struct host *host);

/*
 * Tries to open each device as this process, and stores the result in its open_error. Devices for
 * which @skip returns true are not opened. With @keep_errors, success does not clear an error that
 * is already there.
 */
void scan_access(struct host *host, bool keep_errors,
		 bool (*skip)(const struct host_device *device, const void *context),
		 const void *context);

#endif
