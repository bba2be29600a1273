/* SPDX-License-Identifier: BSD-2-Clause */
/* What the map does not need: routing rules, ARP settings, the PCI tree and the cards' VPD. */
#ifndef SCAN_DETAILS_H
#define SCAN_DETAILS_H

#include "host/host.h"
#include "util/error.h"

int scan_details(struct host *host, struct error *error);
/* Takes the part number and the description from PCI Vital Product Data. */
void scan_parse_vpd(struct host_device *device, const uint8_t *data, size_t size);

#endif
