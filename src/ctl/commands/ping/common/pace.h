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
 * The turn to send, which keeps this host's egress queues short. @size is the number of bytes that
 * were sent in it.
 */
void pace_begin_send(void);
void pace_end_send(const struct ping_path *path, int32_t size);
/* Within that turn: waits until what the socket @fd has sent has left this host. */
void pace_drain(int fd);

#endif
