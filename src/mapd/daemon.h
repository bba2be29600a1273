/* SPDX-License-Identifier: BSD-2-Clause */
/* The daemon's state. */
#ifndef MAPD_DAEMON_H
#define MAPD_DAEMON_H

#include <event2/event.h>

#include "config/config.h"
#include "mapd/lag.h"
#include "mapd/pace.h"
#include "mapd/publisher.h"

/* Events of the kernel are handled before any client is answered. */
enum daemon_priority {
	PRIORITY_KERNEL,
	PRIORITY_CLIENTS, /* libevent's default, the middle one */
	PRIORITIES
};

struct bond {
	int32_t ifindex;
	int32_t active; /* the last member that was */
};

typedef ARRAY(struct bond) bond_list;

struct daemon {
	struct event_base *loop;
	struct server *server;
	const char *config_path; /* may be NULL */
	const char *replay;	 /* may be NULL */
	struct config config;
	struct host host;
	bond_list bonds;
	struct snapshot map;	 /* none until the first is built */
	struct scanner *scanner; /* NULL in a replay */
	struct monitor monitor;
	struct pace pace;
	struct publisher publisher;
	struct event *sources[3];
	struct event *rebuild_timer;
	struct event *settle_timer;
	struct event *nap_timer;
	struct event *tick_timer;
	struct error trouble; /* why there is no current map, or it is not published; or empty */
	struct lag lag;
	int64_t current_at; /* when the map was last known to be right; 0 if it is not */
	int64_t retry_at;   /* after a failure, no rebuild before then */
	int32_t settling;   /* rescans so far of those that follow an event */
	uint32_t ticks;
	int exit_status;
};

/* The map, or NULL if it may be outdated. */
static inline const struct snapshot *daemon_map(const struct daemon *daemon)
{
	return daemon->current_at && clock_coarse() - daemon->current_at < PUBLISHER_LEASE
		       ? &daemon->map
		       : NULL;
}

#endif
