/* SPDX-License-Identifier: BSD-2-Clause */
/* The lock of librdmamap-preload, its messages on standard error, and its settings. */
#undef _FORTIFY_SOURCE
#include "preload/base.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "snapshot/runtime.h"
#include "util/array.h"
#include "util/text.h"

#define MESSAGES_SIZE 1024 /* a pipe that has any room takes this much at once */
#define PREFIX "rdma-mapctl share: "

DEFINE_NEXT(write)

/*
 * Messages wait in a buffer until the lock is free and standard error has room. A log that nobody
 * reads therefore stops no thread of the server.
 */

static char waiting[MESSAGES_SIZE];

/* Queues a line, with the lock held. If there is no room for it, the older lines are dropped. */
static void messages_add(const char *line)
{
	const int longest = (int)(sizeof(waiting) - sizeof(PREFIX "\n"));

	if (strlen(waiting) + strlen(line) > (size_t)longest)
		messages_drop();

	const size_t used = strlen(waiting);

	snprintf(waiting + used, sizeof(waiting) - used, PREFIX "%.*s\n", longest, line);
}

void messages_drop(void)
{
	waiting[0] = '\0';
}

/*
 * With the lock held, moves the waiting lines to @text if standard error has room. Returns their
 * length.
 */
static size_t messages_take(char text[MESSAGES_SIZE])
{
	const size_t length = strlen(waiting);
	struct pollfd output = { .fd = STDERR_FILENO, .events = POLLOUT };

	if (!length || poll(&output, 1, 0) <= 0)
		return 0;
	memcpy(text, waiting, length + 1);
	messages_drop();
	return length;
}

/*
 * Writes the lines, without the lock. This changes the thread's signal mask, which was @mask.
 * SIGPIPE is caught here. The server may never write to standard error itself, and must not die if
 * nobody reads it.
 */
static void messages_write(const char *text, size_t length, const sigset_t *mask)
{
	sigset_t broken_pipe;
	sigset_t blocked;

	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	sigorset(&blocked, mask, &broken_pipe);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	if (next_write()(STDERR_FILENO, text, length) < 0 && errno == EPIPE)
		sigtimedwait(&broken_pipe, NULL, &(const struct timespec){ 0 });
}

/* The lock. */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static __thread bool is_held __attribute__((tls_model("initial-exec")));

/* The state that the lock's holder gets back when it releases the lock. */
static struct thread_state {
	sigset_t signal_mask;
	int cancel_state;
	int error;
} holder;

/*
 * Signals are blocked, since a handler may fork or jump away. Faults are not, since a blocked fault
 * would end the process.
 */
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

/* The settings. */

static struct preload_settings settings;

static void read_environment(void)
{
	const int err = runtime_dir_pin(&settings.directory, runtime_dir_of(NULL));

	if (err)
		settings.status = error_wrap(&settings.error, err, "RDMAMAP_RUNTIME_DIR");
	for (const struct share_key *key = share_keys; key->option; key++) {
		const char *text = secure_getenv(key->variable);
		struct error error;

		if (text && *text && key->parse(&settings.share, text, &error))
			settings.status = error_set(&settings.error, -EINVAL, "%s: %s",
						    key->variable, error.text);
	}
}

const struct preload_settings *settings_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_environment);
	return &settings;
}

/*
 * The settings are read early, since a server may clear its environment or write its title over it.
 */
__attribute__((constructor)) static void read_early(void)
{
	settings_get();
}

void settings_say(const char *format, ...)
{
	const bool had_lock = lock_is_held();
	char message[512];
	char shown[2 * sizeof(message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (!had_lock)
		lock_take();
	messages_add(text_escape(shown, sizeof(shown), message, TEXT_PRINTABLE));
	if (!had_lock)
		lock_release();
}
