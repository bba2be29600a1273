/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/probe/alarm.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/error.h"

/* In case the first signal comes just before the call. */
#define REPEAT (10 * MILLISECOND)

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

static void do_nothing(int number)
{
	(void)number;
}

int alarm_start(timer_t *alarm, int64_t length)
{
	const struct sigaction action = { .sa_handler = do_nothing };
	/* A length of 0 would turn the timer off. */
	const struct itimerspec when = { clock_timespec(REPEAT), clock_timespec(length + 1) };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM };

	event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
	if (sigaction(SIGALRM, &action, NULL) || timer_create(CLOCK_MONOTONIC, &event, alarm))
		return negative_errno();
	timer_settime(*alarm, 0, &when, NULL);
	return 0;
}

void alarm_stop(timer_t alarm)
{
	timer_delete(alarm);
}
