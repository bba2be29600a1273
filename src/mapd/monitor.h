/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's events. They only tell what to read again; nothing else in them is used. */
#ifndef MAPD_MONITOR_H
#define MAPD_MONITOR_H

#include "scan/scan.h"

/* Each kind is paced by itself, so that a storm of one does not delay another. */
enum event_kind {
	EVENT_ADDRESS,	    /* of a netdev that has nothing to do with a port */
	EVENT_LINK,	    /* the same */
	EVENT_PORT_ADDRESS, /* or a GID */
	EVENT_PORT,	    /* or its netdevs, or a device */
	EVENT_KINDS
};

#define EVENT_BIT(kind) (UINT32_C(1) << (kind))

struct monitor {
	struct scanner *scanner;
	int route;
	int uevents;	  /* -1 where none arrive */
	uint64_t listing; /* a hash of the devices' names */
	uint64_t overruns;
};

/* Subscribes, and lets @scanner hold @devices open where that is safe. Close it either way. */
int monitor_open(struct monitor *monitor, struct scanner *scanner, size_t devices,
		 struct error *error);
void monitor_close(struct monitor *monitor);

/* Reads the events that wait, makes stale what they name, and returns a bit for each kind. */
uint32_t monitor_read(struct monitor *monitor);

/* The same for what comes with no event. It costs a few system calls; call it now and then. */
uint32_t monitor_check(struct monitor *monitor);

#endif
