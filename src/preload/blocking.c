/* SPDX-License-Identifier: BSD-2-Clause */
#undef _FORTIFY_SOURCE
#include "preload/blocking.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>

#include "preload/next.h"
#include "util/clock.h"
#include "util/fd.h"

/* To find the handlers takes a system call for each signal, which a busy server is spared. */
#define BRIEFLY (20 * MILLISECOND)

DEFINE_NEXT(ppoll)

/* Of the signals that this thread does not block. */
struct signal_handlers {
	sigset_t restarting;
	sigset_t mask; /* the thread's, and those */
	bool any_restarts;
	bool any_interrupts;
};

static struct signal_handlers find_handlers(void)
{
	struct signal_handlers found = { 0 };
	struct sigaction action;

	sigemptyset(&found.restarting);
	pthread_sigmask(SIG_BLOCK, NULL, &found.mask);
	for (int number = 1; number < NSIG; number++) {
		if (sigismember(&found.mask, number) || sigaction(number, NULL, &action) ||
		    action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
			continue;
		if (action.sa_flags & SA_RESTART) {
			sigaddset(&found.restarting, number);
			sigaddset(&found.mask, number);
			found.any_restarts = true;
		} else {
			found.any_interrupts = true;
		}
	}
	return found;
}

static void close_signals(void *fd)
{
	fd_close(*(const int *)fd);
}

/* Restarting signals are blocked, and end the wait through a descriptor. Returns as ppoll(). */
static int wait_long(int fd, const struct signal_handlers *handlers)
{
	const bool both = handlers->any_restarts && handlers->any_interrupts;
	struct pollfd fds[] = {
		{ .fd = fd, .events = POLLIN },
		{ .fd = both ? signalfd(-1, &handlers->restarting, SFD_CLOEXEC) : -1,
		  .events = POLLIN },
	};
	int ready;

	pthread_cleanup_push(close_signals, &fds[1].fd);
	ready = next_ppoll()(fds, 2, NULL, fds[1].fd >= 0 ? &handlers->mask : NULL);
	pthread_cleanup_pop(true);
	return ready;
}

int blocking_wait(int fd)
{
	const struct timespec briefly = clock_timespec(BRIEFLY);
	const int ready =
		next_ppoll()(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, &briefly, NULL);

	if (ready > 0)
		return 0;

	const struct signal_handlers handlers = find_handlers();

	/* In doubt which signal it was, act as if it had come just before the call. */
	if (ready < 0)
		return handlers.any_restarts ? 0 : -EINTR;
	if (wait_long(fd, &handlers) >= 0)
		return 0;
	return handlers.any_interrupts || find_handlers().any_interrupts ? -EINTR : 0;
}
