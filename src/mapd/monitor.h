/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's events. They only tell which sources to scan again; their contents are not used. */
#ifndef MAPD_MONITOR_H
#define MAPD_MONITOR_H

#include "scan/scan.h"

struct monitor {
	struct scanner *scanner;
	int route;
	int uevents;	  /* -1 where none arrive */
	uint64_t listing; /* a hash of the devices' names */
	uint64_t overruns;
	bool hotplugged; /* set by a uevent, for the caller to clear */
};

/* Subscribes, and lets @scanner hold devices open where that is safe. Close it either way. */
int monitor_open(struct monitor *monitor, struct scanner *scanner, struct error *error);
void monitor_close(struct monitor *monitor);

/* Reads every event that waits, and returns what they made dirty: enum scan_sources. */
uint32_t monitor_read(struct monitor *monitor);

/* The same for what comes with no event. It costs a few system calls; call it now and then. */
uint32_t monitor_check(struct monitor *monitor, bool knows_devices);

#endif
