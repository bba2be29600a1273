/* SPDX-License-Identifier: BSD-2-Clause */
#include "preload/lock.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include "preload/messages.h"
#include "util/array.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static __thread bool is_held __attribute__((tls_model("initial-exec")));

/* What the holder gets back when it releases the lock. */
static struct thread_state {
	sigset_t signal_mask;
	int cancel_state;
	int error;
} holder;

/* A handler may fork or jump away. A blocked fault would end the process, so those stay open. */
static void block_signals(sigset_t *before)
{
	static const int faults[] = { SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP };
	sigset_t blocked;

	sigfillset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, before);
}

void lock_take(void)
{
	struct thread_state state = { .error = errno };

	block_signals(&state.signal_mask);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
	pthread_mutex_lock(&mutex);
	is_held = true;
	holder = state;
}

void lock_release(void)
{
	const struct thread_state state = holder;
	char text[MESSAGES_SIZE];
	const size_t length = messages_take(text);

	is_held = false;
	pthread_mutex_unlock(&mutex);
	if (length)
		messages_write(text, length, &state.signal_mask);
	pthread_setcancelstate(state.cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &state.signal_mask, NULL);
	errno = state.error;
}

void lock_reset(void)
{
	mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

bool lock_is_held(void)
{
	return is_held;
}
