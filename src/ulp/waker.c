/* SPDX-License-Identifier: BSD-2-Clause */
#include "ulp/waker.h"

#include <sys/timerfd.h>

#include "kernel/uevent.h"
#include "util/clock.h"
#include "util/fd.h"

int waker_open(struct waker *waker)
{
	*waker = (struct waker){ epoll_create1(EPOLL_CLOEXEC), -1, -1, INT64_MAX };
	if (waker->fd < 0)
		return negative_errno();
	waker->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (waker->timer < 0)
		return negative_errno();
	waker->uevents = uevents_open();
	if (waker->uevents >= 0)
		fd_poll_for(waker->fd, waker->uevents, WAKER_DEVICES);
	return fd_poll_for(waker->fd, waker->timer, WAKER_TIME);
}

void waker_close(struct waker *waker)
{
	fd_close(waker->uevents);
	fd_close(waker->timer);
	fd_close(waker->fd);
}

int waker_add(const struct waker *waker, int fd)
{
	return fd_poll_for(waker->fd, fd, WAKER_INPUT);
}

void waker_wake_by(struct waker *waker, int64_t due)
{
	const struct itimerspec time = { .it_value = { due / SECOND, due % SECOND } };

	if (due >= waker->due)
		return;
	waker->due = due;
	timerfd_settime(waker->timer, TFD_TIMER_ABSTIME, &time, NULL);
}

uint32_t waker_causes(struct waker *waker)
{
	struct epoll_event events[3];
	const int count = epoll_wait(waker->fd, events, 3, 0);
	uint32_t causes = 0;
	uint64_t expiries;

	for (int i = 0; i < count; i++)
		causes |= events[i].data.u32;
	if ((causes & WAKER_TIME) && read(waker->timer, &expiries, sizeof(expiries)) > 0)
		waker->due = INT64_MAX;
	if ((causes & WAKER_DEVICES) && !uevents_read(waker->uevents))
		causes &= ~(uint32_t)WAKER_DEVICES;
	return causes;
}
