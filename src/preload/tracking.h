/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Follows the program's descriptors through open(), dup(), close() and fork(). Our record of a
 * descriptor is never trusted: the kernel is asked before we write to it, read it or close it.
 *
 * These functions take the lock themselves, unless they say that they need it.
 */
#ifndef PRELOAD_TRACKING_H
#define PRELOAD_TRACKING_H

#include "preload/channel.h"

/* True if the current call comes from the program itself, in the process that owns the channels. */
bool tracking_is_on(void);

/* Returns the channel that @fd is, or NULL. This needs the lock. */
struct channel *tracking_find(int fd);
/* Returns the descriptor to which commands for @fd must be written, or -1 if it is no channel. */
int tracking_kernel_fd(int fd);

/* Notes that @fd is a new channel. Returns false if memory ran out. */
bool tracking_add(int fd);

/* Call this before the program closes @fd. Returns false if @fd is ours, and must stay open. */
bool tracking_close(int fd);

/*
 * Call this before the program duplicates @fd. @onto is the descriptor that the copy will replace,
 * or -1. Returns 0 or a negative errno.
 */
int tracking_before_copy(int fd, int onto);
/* Call this after the program has duplicated @fd. @copy is the result of that call. */
void tracking_after_copy(int fd, int copy);

#endif
