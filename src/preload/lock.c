/* SPDX-License-Identifier: BSD-2-Clause */
#include "preload/lock.h"

#include <errno.h>
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static __thread bool is_held __attribute__((tls_model("initial-exec")));
static int holders_cancel_state;
static int holders_errno;

void lock_take(void)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	is_held = true;
	pthread_mutex_lock(&mutex);
	holders_cancel_state = cancel_state;
	holders_errno = errno;
}

void lock_release(void)
{
	const int cancel_state = holders_cancel_state;

	errno = holders_errno;
	pthread_mutex_unlock(&mutex);
	is_held = false;
	pthread_setcancelstate(cancel_state, NULL);
}

bool lock_is_held(void)
{
	return is_held;
}
