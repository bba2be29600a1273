/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The parts of a scan. Each replaces its share of the host, and returns 0 or a negative errno:
 * -EAGAIN if a change got in its way.
 */
#ifndef SCAN_PARTS_H
#define SCAN_PARTS_H

#include "scan/scanner.h"

#define SYSFS_DEVICES "/sys/class/infiniband"

int scan_links(struct scanner *scanner, struct host *host);
int scan_addresses(struct scanner *scanner, struct host *host);
int scan_devices(struct scanner *scanner, struct host *host);
/* Asks rdma_cm about the addresses for which nothing else tells what it would do. */
int scan_probe(struct host *host);

/* sysfs.c. One line, without its end. Returns 0 or a negative errno; then @to is empty. */
int sysfs_read(char *to, size_t size, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* A decimal or 0x number, or -1. */
int32_t sysfs_number(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The place in the PCI tree of a device directory, and its address; both empty if it has none. */
void sysfs_pci_place(const char *directory, char address[HOST_PCI_SIZE],
		     char path[HOST_PCI_PATH_SIZE]);
/* Fills in the rest of a device; without @have_gids, its GID tables too. */
int sysfs_read_device(struct host_device *device, bool have_gids);

#endif
