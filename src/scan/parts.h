/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The parts of a scan. Each replaces its share of the host, and returns 0 or a negative errno:
 * -EAGAIN if a change got in its way.
 */
#ifndef SCAN_PARTS_H
#define SCAN_PARTS_H

#include "kernel/sysfs.h"
#include "scan/scanner.h"

int scan_links(struct scanner *scanner, struct host *host);
int scan_addresses(struct scanner *scanner, struct host *host);
int scan_devices(struct scanner *scanner, struct host *host);
/* Asks rdma_cm about the addresses for which nothing else tells what it would do. */
int scan_probe(struct host *host);

/* sysfs.c. The place in the PCI tree of a device directory, and its address;
 * both empty if it has none. */
void sysfs_pci_place(const char *directory, char address[HOST_PCI_SIZE],
		     char path[HOST_PCI_PATH_SIZE]);
/* Fills in the rest of a device; without @have_gids, its GID tables too. */
int sysfs_read_device(struct host_device *device, bool have_gids);

#endif
