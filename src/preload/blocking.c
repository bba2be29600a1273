/* SPDX-License-Identifier: BSD-2-Clause */
#include "preload/blocking.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "preload/next.h"
#include "util/clock.h"
#include "util/fd.h"

/* To find the handlers takes a system call for each signal, so a busy server does it only so often.
 */
#define HANDLERS_LAST (20 * MILLISECOND)
#define LAST_SIGNAL 64
#define BIT_OF(signal) (UINT64_C(1) << ((signal)-1))

DEFINE_NEXT(ppoll)

struct signal_handlers {
	uint64_t restarting;
	uint64_t interrupting;
	int64_t expires;
};

static struct signal_handlers find_handlers(void)
{
	struct signal_handlers found = { .expires = clock_coarse() + HANDLERS_LAST };
	struct sigaction action;

	for (int number = 1; number <= LAST_SIGNAL; number++) {
		if (sigaction(number, NULL, &action) || action.sa_handler == SIG_DFL ||
		    action.sa_handler == SIG_IGN)
			continue;
		if (action.sa_flags & SA_RESTART)
			found.restarting |= BIT_OF(number);
		else
			found.interrupting |= BIT_OF(number);
	}
	return found;
}

static pid_t thread_id(void)
{
	return (pid_t)syscall(SYS_gettid);
}

/* Returns a descriptor for those of @signals that the thread takes, and a @mask that adds them. */
static int divert(uint64_t signals, sigset_t *mask)
{
	sigset_t diverted;

	sigemptyset(&diverted);
	pthread_sigmask(SIG_BLOCK, NULL, mask);
	for (int number = 1; number <= LAST_SIGNAL; number++) {
		if ((signals & BIT_OF(number)) && !sigismember(mask, number)) {
			sigaddset(&diverted, number);
			sigaddset(mask, number);
		}
	}

	const int fd = fd_above_standard_streams(signalfd(-1, &diverted, SFD_CLOEXEC));

	fcntl(fd, F_SETOWN_EX, &(const struct f_owner_ex){ F_OWNER_TID, thread_id() });
	return fd;
}

/* The program may have closed the number meanwhile, and used it again. Ours has our thread's id. */
static void close_signals(void *number)
{
	const int fd = *(const int *)number;
	struct f_owner_ex owner;

	if (fd >= 0 && !fcntl(fd, F_GETOWN_EX, &owner) && owner.type == F_OWNER_TID &&
	    owner.pid == thread_id())
		close(fd);
}

/*
 * Returns -EINTR, 1 after one of @diverted, or 0. Those are blocked meanwhile, and their handlers
 * run as it returns.
 */
static int wait_diverting(int fd, uint64_t diverted)
{
	sigset_t mask;
	struct pollfd fds[] = { { .fd = fd, .events = POLLIN },
				{ .fd = diverted ? divert(diverted, &mask) : -1,
				  .events = POLLIN } };
	int ready;

	pthread_cleanup_push(close_signals, &fds[1].fd);
	ready = next_ppoll()(fds, 2, NULL, fds[1].fd >= 0 ? &mask : NULL);
	pthread_cleanup_pop(1);
	return ready < 0 ? -EINTR : fds[1].revents != 0;
}

int blocking_wait(int fd)
{
	static __thread struct signal_handlers known __attribute__((tls_model("initial-exec")));

	if (clock_coarse() >= known.expires)
		known = find_handlers();

	/* Only where there are both kinds is there any doubt which has ended the wait. */
	const struct signal_handlers before = known;
	const int outcome = wait_diverting(fd, before.interrupting ? before.restarting : 0);

	if (!outcome)
		return 0;
	known = find_handlers();
	if (outcome > 0)
		return before.restarting & known.interrupting ? -EINTR : 0;
	return before.interrupting | known.interrupting ? -EINTR : 0;
}
