/* SPDX-License-Identifier: BSD-2-Clause */
/* The counters of errors and drops that sysfs has for a port and its netdev. */
#ifndef KERNEL_COUNTERS_H
#define KERNEL_COUNTERS_H

#include "util/array.h"

struct counter {
	char name[80]; /* a netdev's is NETDEV/NAME */
	uint64_t value;
};

typedef ARRAY(struct counter) counter_list;

/* Appends those that can be read, by name. @netdev may be empty. Returns 0 or -ENOMEM. */
int counters_read(counter_list *counters, const char *device, int32_t port, const char *netdev);

/* Keeps of @now those that have risen since @before, with the rise as their value. */
void counters_keep_risen(counter_list *now, const counter_list *before);

#endif
