/* SPDX-License-Identifier: BSD-2-Clause */
/* Files of sysfs and /proc/sys, named by a format. */
#ifndef KERNEL_SYSFS_H
#define KERNEL_SYSFS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SYSFS_DEVICES "/sys/class/infiniband"
#define SYSFS_PCI "/sys/bus/pci/devices"

/* One line, without its end. Returns 0 or a negative errno; then @to is empty. */
int sysfs_read(char *to, size_t size, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* A decimal or 0x number, or -1. */
int32_t sysfs_number(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether it is an rxe device, whose packets pass through this host's routes and firewall. */
bool sysfs_is_soft_roce(const char *device);

/* A thousand times the number, with one decimal or none, that @text starts with; or -1. */
int32_t sysfs_thousandths(const char *text);

#endif
