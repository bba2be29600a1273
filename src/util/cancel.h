/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps a thread from being cancelled inside the libraries.
 *
 * close(), read() and send() are cancellation points, even where they cannot block. A thread that
 * ended in one would leave a lock held, a descriptor open or a handle half changed. So each public
 * function that can reach one begins with CANCEL_DEFER(). A lookup reaches none while its map is
 * current, and pays nothing.
 */
#ifndef UTIL_CANCEL_H
#define UTIL_CANCEL_H

#include <pthread.h>

/* Disables cancellation, and returns the thread's previous state. */
static inline int cancel_disable(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void cancel_restore(const int *state)
{
	pthread_setcancelstate(*state, NULL);
}

/* Defers cancellation until the end of the block. Declares the variable caller_cancel_state. */
#define CANCEL_DEFER()                                                                   \
	__attribute__((cleanup(cancel_restore), unused)) const int caller_cancel_state = \
		cancel_disable()

#endif
