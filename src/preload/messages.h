/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Lines for standard error. They wait here until the lock is free and standard error has room, so
 * that a log which nobody reads stops no thread of the server.
 */
#ifndef PRELOAD_MESSAGES_H
#define PRELOAD_MESSAGES_H

#include <signal.h>
#include <stddef.h>

#define MESSAGES_SIZE 1024 /* a pipe with any room takes so much at once */

/* These three need the lock. If the waiting lines leave no room for a new one, they are dropped. */
void messages_add(const char *line);
void messages_drop(void);
/* Moves them to @text if they can be written now, and returns their length. */
size_t messages_take(char text[MESSAGES_SIZE]);

/* Do not hold the lock. It changes the thread's signal mask, which was @mask. */
void messages_write(const char *text, size_t length, const sigset_t *mask);

#endif
