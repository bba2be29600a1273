/* SPDX-License-Identifier: BSD-2-Clause */
/* One lock for all that this library knows. Nothing waits while it is held. */
#ifndef PRELOAD_LOCK_H
#define PRELOAD_LOCK_H

#include <stdbool.h>

/*
 * In between, the thread runs no signal handler and cannot be cancelled. They leave errno as it was
 * before the first. The second then writes the messages that wait.
 */
void lock_take(void);
void lock_release(void);

/* In a new child, where the thread that held it does not exist. */
void lock_reset(void);

/* Whether this thread holds it, so that a call is our own and not the program's. */
bool lock_is_held(void);

#endif
