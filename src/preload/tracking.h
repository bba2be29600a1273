/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Follows the program's descriptors through open(), dup(), close() and fork(). A number is never
 * trusted from memory: the kernel is asked before anything is written to it, read or closed.
 *
 * These take the lock themselves, unless they say that they need it.
 */
#ifndef PRELOAD_TRACKING_H
#define PRELOAD_TRACKING_H

#include "preload/channel.h"
#include "preload/numbers.h"

/* Whether the present call is the program's own, in the process that has the channels. */
bool tracking_is_on(void);

/* The channel that @fd is, or NULL. Needs the lock. */
struct channel *tracking_find(int fd);
bool tracking_is_channel(int fd);

/* @fd is a new channel. Returns false if memory ran out. */
bool tracking_add(int fd);

/* The program is about to close @fd. Returns false if that is ours, and must stay open. */
bool tracking_close(int fd);

/*
 * Around a call that copies @fd. Before it, @onto is the number that the copy will replace, or -1;
 * that returns 0 or a negative errno. After it, @copy is the result of the call.
 */
int tracking_before_copy(int fd, int onto);
void tracking_after_copy(int fd, int copy);

#endif
