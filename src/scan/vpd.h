/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a card's part number and description from its PCI Vital Product Data. */
#ifndef SCAN_VPD_H
#define SCAN_VPD_H

#include "host/host.h"

/* Reads the data of every device. This works only for root, and cards answer slowly. */
void scan_vpd(struct host *host);
void scan_parse_vpd(struct host_device *device, const uint8_t *data, size_t size);

#endif
