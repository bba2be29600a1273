/* SPDX-License-Identifier: BSD-2-Clause */
/* Handles the commands that the program writes to a channel, and the events that it waits for. */
#ifndef PRELOAD_DISPATCH_H
#define PRELOAD_DISPATCH_H

#include <sys/types.h>

#include "preload/channel.h"

/*
 * Takes the place of write() on a channel, and returns as that does. @kernel_fd is from
 * tracking_kernel_fd(). Do not hold the lock.
 */
ssize_t dispatch_write(int fd, int kernel_fd, const void *data, size_t size);

/*
 * Call this, with the lock, for an intact channel that was found readable. Returns true if the
 * input was only for this library, as when rdma-listend restarts, and has now been handled.
 */
bool events_is_false_alarm(const struct channel *channel);

#endif
