/* SPDX-License-Identifier: BSD-2-Clause */
/* A card's part number and description, from its PCI Vital Product Data. */
#ifndef SCAN_VPD_H
#define SCAN_VPD_H

#include "host/host.h"

/* Only root may read it, and the card answers slowly. */
void scan_vpd(struct host *host);
void scan_parse_vpd(struct host_device *device, const uint8_t *data, size_t size);

#endif
