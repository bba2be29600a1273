/* SPDX-License-Identifier: BSD-2-Clause */
/* Waiting for one descriptor, until a deadline by pace_now(). */
#ifndef CTL_COMMANDS_PING_COMMON_WAIT_H
#define CTL_COMMANDS_PING_COMMON_WAIT_H

#include <poll.h>
#include <stdbool.h>

#include "ctl/commands/ping/common/pace.h"

/* Whether @fd has one of @events, or an error, by @deadline. It looks even if that has passed. */
static inline bool wait_for_events(int fd, short events, int64_t deadline)
{
	const struct timespec left = clock_timespec(pace_until(deadline));

	return ppoll(&(struct pollfd){ .fd = fd, .events = events }, 1, &left, NULL) > 0;
}

static inline bool wait_readable(int fd, int64_t deadline)
{
	return wait_for_events(fd, POLLIN, deadline);
}

#endif
