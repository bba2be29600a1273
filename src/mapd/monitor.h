/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Follows the kernel's events, and paces the rebuilds that they cause. An event only tells which
 * part of the host to read again; its contents never go into the map.
 */
#ifndef MAPD_MONITOR_H
#define MAPD_MONITOR_H

#include "scan/scan.h"

/* Each kind is paced by itself, so that a storm of one does not delay another. */
enum event_kind {
	EVENT_ADDRESS,	    /* an address of a netdev that is not near a port */
	EVENT_LINK,	    /* a netdev that is not near a port */
	EVENT_PORT_ADDRESS, /* an address near a port, a GID, or DCB */
	EVENT_PORT,	    /* a port, a netdev near one, or a device */
	EVENT_KINDS
};

#define EVENT_BIT(kind) (UINT32_C(1) << (kind))

struct monitor {
	struct scanner *scanner;
	int route;
	int uevents;	  /* -1 if this namespace gets no uevents */
	uint64_t listing; /* a hash of the devices' names */
	uint64_t nodes;	  /* a hash of their verbs nodes, and of how often a device was opened */
	uint64_t overruns;
};

/*
 * Subscribes to events, and lets @scanner hold up to @devices devices open if that is safe. Close
 * the monitor even after a failure.
 */
int monitor_open(struct monitor *monitor, struct scanner *scanner, size_t devices,
		 struct error *error);
void monitor_close(struct monitor *monitor);

/* Reads the waiting events, and marks what they name as stale. Returns a bit for each kind. */
uint32_t monitor_read(struct monitor *monitor);

/*
 * Works like monitor_read() for changes that send no event. Call it periodically; it costs a few
 * system calls.
 */
uint32_t monitor_check(struct monitor *monitor);

#define PACE_NEVER INT64_MAX

/*
 * Decides when to rebuild: at once after a first event, and less often in a storm. It is all zeros
 * when there is nothing to do. Times come from clock_now().
 */
struct pace {
	uint32_t waiting; /* a bit for each kind of event that still needs a rebuild */
	uint32_t taken;	  /* a bit for each kind that the current rebuild handles */
	struct {
		int64_t last_event;
		int64_t pause_end;
		int32_t streak; /* rebuilds in a row during which more such events came */
	} kinds[EVENT_KINDS];
};

void pace_note_events(struct pace *pace, uint32_t kinds, int64_t now);
void pace_begin_rebuild(struct pace *pace);
/* Before this, call pace_note_events() for the events that came during the rebuild. */
void pace_end_rebuild(struct pace *pace, int64_t cost, int64_t now);

/* Returns when the next rebuild is due, which may be in the past, or PACE_NEVER. */
int64_t pace_due(const struct pace *pace);
bool pace_is_storm(const struct pace *pace);

#endif
