/* SPDX-License-Identifier: BSD-2-Clause */
/* Holds the daemon's state, and declares the functions that keep its map current. */
#ifndef MAPD_DAEMON_H
#define MAPD_DAEMON_H

#include <event2/event.h>
#include <stdbool.h>

#include "config/config.h"
#include "mapd/flaps.h"
#include "mapd/journal.h"
#include "mapd/monitor.h"
#include "mapd/publisher.h"
#include "snapshot/format.h"
#include "util/error.h"

/* Kernel events are handled before any client is answered. */
enum daemon_priority {
	PRIORITY_KERNEL,
	PRIORITY_CLIENTS, /* libevent's default, the middle one */
	PRIORITIES
};

struct bond {
	int32_t ifindex;
	int32_t active; /* the member that was last active */
};

typedef ARRAY(struct bond) bond_list;

/* How far the map is behind the host. It is all zeros while the map is current. */
struct lag {
	int64_t since;	    /* clock_now() at the oldest change that the map lacks, or 0 */
	int64_t longest;    /* the longest lag since the warning in the log; 0 before a warning */
	struct error cause; /* why something could not be read, or empty */
};

struct daemon {
	struct event_base *loop;
	struct server *server;
	const char *config_path; /* may be NULL */
	const char *replay;	 /* may be NULL */
	struct config config;
	struct host host;
	bond_list bonds;
	struct flap_watch flaps;
	struct journal journal;
	struct snapshot map;	 /* empty until the first map is built */
	struct scanner *scanner; /* NULL in a replay */
	struct monitor monitor;
	struct pace pace;
	struct publisher publisher;
	struct event *sources[3];
	struct event *rebuild_timer;
	struct event *settle_timer;
	struct event *nap_timer;
	struct event *tick_timer;
	struct error trouble; /* why the map is missing or unpublished; empty if all is well */
	struct lag lag;
	/* When the map was last known to be right; 0 if there is no valid map. */
	int64_t current_at;
	int64_t retry_at; /* after a failure, the earliest time for the next rebuild */
	int32_t settling; /* the current position in settle_delays */
	uint32_t ticks;
	int exit_status;
};

/* Returns the map, or NULL if it may be outdated. */
static inline const struct snapshot *daemon_map(const struct daemon *daemon)
{
	return daemon->current_at && clock_coarse() - daemon->current_at < PUBLISHER_LEASE
		       ? &daemon->map
		       : NULL;
}

/* Returns why the map is behind, for messages. */
static inline const char *lag_cause(const struct lag *lag)
{
	return lag->cause.text[0] ? lag->cause.text : "the host changes faster than it can be read";
}

/* Builds the first map and starts following the kernel. Call schedule_stop() even on failure. */
int schedule_start(struct daemon *daemon, struct error *error);
void schedule_stop(struct daemon *daemon);

/* Reads every device again and rebuilds the map, as a new configuration requires. */
void schedule_rebuild(struct daemon *daemon);

/*
 * Rebuilds and publishes the map. Returns 0, or -EAGAIN if something changed too fast to be read.
 * Any other failure is logged, and clients get no outdated answer after it. daemon->lag.cause says
 * what was left unread.
 */
int update_map(struct daemon *daemon);
/* Moves the readers to new files, because another program wants to write to a guarded one. */
void update_replace_files(struct daemon *daemon);
/* Logs the patterns of the configuration that match nothing on the host. */
void update_tell_unused_exclusions(const struct daemon *daemon);

#endif
