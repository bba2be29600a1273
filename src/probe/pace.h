/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes the probing threads take turns at whatever a burst would overload. Each thread has its own
 * clock, which stands still while the thread waits for its turn. The wait therefore never counts
 * against a peer.
 */
#ifndef PROBE_PACE_H
#define PROBE_PACE_H

#include <poll.h>
#include <pthread.h>

#include "probe/path.h"
#include "util/clock.h"

/* Reads the calling thread's clock. Every deadline of a probe is set by this clock. */
int64_t pace_now(void);
/* Returns the time until @deadline by the thread's clock, or 0 if it has passed. */
int64_t pace_until(int64_t deadline);
/* Sleeps while the thread's clock stands still. */
void pace_pause(int64_t length);
/* True if @fd has one of @events, or an error, by @deadline. It polls even if that has passed. */
bool pace_poll(int fd, short events, int64_t deadline);

/*
 * Lets one thread at a time use something. Initialise it with { .lock = PTHREAD_MUTEX_INITIALIZER
 * }.
 */
struct turn {
	pthread_mutex_t lock;
	int64_t next; /* the earliest start of the next turn, by clock_now() */
};

void turn_begin(struct turn *turn);
/* Ends the turn. The next one begins no sooner than @gap from now. */
void turn_end(struct turn *turn, int64_t gap);

/*
 * Finds the egress queues of each path. A queue counts as stuck once it has taken packets and then
 * sent none for @patience. Returns 0 or -ENOMEM. Call pace_close() in either case.
 */
int pace_open(ping_path_list *paths, int64_t patience);
void pace_close(void);

/*
 * Takes the port's turn to send, and waits for room in the path's queues. Returns false if a queue
 * is stuck, and the caller must then send nothing. In either case, end the turn with
 * pace_end_send(), whose @size is the number of bytes to be sent.
 */
bool pace_begin_send(const struct ping_path *path);
void pace_end_send(const struct ping_path *path, int32_t size);
/*
 * Waits, within a turn to send, until the queues are as short again as when the turn began. Returns
 * false if a queue is stuck.
 */
bool pace_drain(const struct ping_path *path);

/*
 * Returns the name of a netdev on the path whose queue is stuck, or NULL. It may wait to be sure.
 */
const char *pace_stuck_netdev(const struct ping_path *path);

#endif
