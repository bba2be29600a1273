/* SPDX-License-Identifier: BSD-2-Clause */
/* A channel's events: the kernel's, and a connect request for each offer. */
#ifndef PRELOAD_EVENTS_H
#define PRELOAD_EVENTS_H

#include "preload/channel.h"
#include "preload/command.h"

/* GET_EVENT. Returns 0 or a negative errno. Do not hold the lock. */
int events_get(int fd, const struct cm_command *command);

/*
 * For an intact channel that was found readable. Returns true if that was for us alone, as when
 * rdma-listend restarts, and has been dealt with. Needs the lock.
 */
bool events_is_false_alarm(const struct channel *channel);

#endif
