/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the error and drop counters of a port and its netdev from sysfs. */
#ifndef KERNEL_COUNTERS_H
#define KERNEL_COUNTERS_H

#include "util/array.h"

struct counter {
	char name[80]; /* NETDEV/NAME for a counter of the netdev */
	uint64_t value;
};

typedef ARRAY(struct counter) counter_list;

/* Appends the readable counters and sorts by name. @netdev may be empty. Returns 0 or -ENOMEM. */
int counters_read(counter_list *counters, const char *device, int32_t port, const char *netdev);

/* Keeps only the counters in @now that have risen since @before, and sets each to its increase. */
void counters_keep_risen(counter_list *now, const counter_list *before);

#endif
