/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The probing threads take turns at whatever a burst would overload. A thread's clock stands still
 * while it waits for its turn, so that the wait never counts against a peer.
 */
#ifndef CTL_COMMANDS_PING_COMMON_PACE_H
#define CTL_COMMANDS_PING_COMMON_PACE_H

#include <pthread.h>

#include "ctl/commands/ping/common/path.h"
#include "util/clock.h"

/* The calling thread's clock, by which all of a probe's deadlines are set. */
int64_t pace_now(void);
/* The time until @deadline by that clock, or 0. */
int64_t pace_until(int64_t deadline);
/* Sleeps with that clock stopped. */
void pace_pause(int64_t length);

/* Start with { .lock = PTHREAD_MUTEX_INITIALIZER }. */
struct turn {
	pthread_mutex_t lock;
	int64_t next; /* the earliest start of the next turn, by clock_now() */
};

void turn_begin(struct turn *turn);
/* The next turn begins no sooner than @gap from now. */
void turn_end(struct turn *turn, int64_t gap);

/*
 * Gives each path its egress queues. A queue is stuck once it has taken packets and sent none for
 * @patience. Returns 0 or -ENOMEM; call pace_close() in either case.
 */
int pace_open(ping_path_list *paths, int64_t patience);
void pace_close(void);

/*
 * Takes the port's turn to send, and waits for room in the path's queues. Returns false if one is
 * stuck; then send nothing. End the turn in either case, with the number of bytes to be sent.
 */
bool pace_begin_send(const struct ping_path *path);
void pace_end_send(const struct ping_path *path, int32_t size);
/* Within that turn: waits until the queues are again as short as when the turn began. */
bool pace_drain(const struct ping_path *path);

/* The netdev on the path's way whose queue is stuck, or NULL. Waits until that is clear. */
const char *pace_stuck_netdev(const struct ping_path *path);

#endif
