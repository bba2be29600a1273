/* SPDX-License-Identifier: BSD-2-Clause */
/* What the map does not need: routes, the PCI tree, the cards' settings and the caller's limits. */
#ifndef SCAN_DETAILS_H
#define SCAN_DETAILS_H

#include "host/host.h"
#include "util/error.h"

int scan_details(struct host *host, struct error *error);

/*
 * Sets each open_error to this process's own, but of the devices for which @skip is true. With
 * @keep_errors, a device that this process can open keeps the one that it has.
 */
void scan_access(struct host *host, bool keep_errors,
		 bool (*skip)(const struct host_device *device, const void *context),
		 const void *context);

#endif
