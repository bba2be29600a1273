/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads one-line files in sysfs and /proc/sys. The path is given as a printf format. */
#ifndef KERNEL_SYSFS_H
#define KERNEL_SYSFS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SYSFS_DEVICES "/sys/class/infiniband"
#define SYSFS_VERBS_NODES "/sys/class/infiniband_verbs"
/* rdma_cm's defaults show here only after root has made the device's directory. */
#define SYSFS_CM "/sys/kernel/config/rdma_cm"
#define SYSFS_CM_PORT SYSFS_CM "/%s/ports/%d/"
#define SYSFS_PCI "/sys/bus/pci/devices"

#define SYSFS_CANNOT_FORCE (-2)

/* Reads the line without its newline. Returns 0, or a negative errno and leaves @to empty. */
int sysfs_read(char *to, size_t size, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Returns the decimal or 0x number in the file, or -1. */
int32_t sysfs_number(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* True for an rxe device, whose packets pass through this host's routes and firewall. */
bool sysfs_is_soft_roce(const char *device);

/*
 * Returns the traffic class that the driver forces on the port. The result is -1 if it forces none,
 * and SYSFS_CANNOT_FORCE if the driver has no such setting.
 */
int32_t sysfs_forced_class(const char *device, int32_t port);

/* Returns 1000 times the number that @text starts with, or -1. For example, "2.5 Gb" gives 2500. */
int32_t sysfs_thousandths(const char *text);

#endif
