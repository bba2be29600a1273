/* SPDX-License-Identifier: BSD-2-Clause */
#include "ulp/waker.h"

#include <linux/netlink.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/error.h"

#define KERNEL_UEVENTS 1 /* the multicast group that udev itself reads */
#define UEVENTS_AT_ONCE 256

static int poll_for(const struct waker *waker, int fd, enum waker_cause cause)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u32 = cause };

	return epoll_ctl(waker->fd, EPOLL_CTL_ADD, fd, &event) ? negative_errno() : 0;
}

static void open_uevents(struct waker *waker)
{
	const struct sockaddr_nl group = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
	const int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
			      NETLINK_KOBJECT_UEVENT);

	if (fd < 0)
		return;
	if (bind(fd, (const struct sockaddr *)&group, sizeof(group)) ||
	    poll_for(waker, fd, WAKER_DEVICES))
		close(fd);
	else
		waker->uevents = fd;
}

int waker_open(struct waker *waker)
{
	*waker = (struct waker){ epoll_create1(EPOLL_CLOEXEC), -1, -1, INT64_MAX };
	if (waker->fd < 0)
		return negative_errno();
	waker->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (waker->timer < 0)
		return negative_errno();
	open_uevents(waker);
	return poll_for(waker, waker->timer, WAKER_TIME);
}

void waker_close(struct waker *waker)
{
	if (waker->uevents >= 0)
		close(waker->uevents);
	if (waker->timer >= 0)
		close(waker->timer);
	if (waker->fd >= 0)
		close(waker->fd);
}

int waker_add(const struct waker *waker, int fd)
{
	return poll_for(waker, fd, WAKER_INPUT);
}

void waker_remove(const struct waker *waker, int fd)
{
	epoll_ctl(waker->fd, EPOLL_CTL_DEL, fd, NULL);
}

void waker_wake_by(struct waker *waker, int64_t due)
{
	const struct itimerspec time = { .it_value = { due / SECOND, due % SECOND } };

	if (due >= waker->due)
		return;
	waker->due = due;
	timerfd_settime(waker->timer, TFD_TIMER_ABSTIME, &time, NULL);
}

/* A uevent is only a reason to look, so neither its sender nor its details matter. */
static bool read_uevents(int fd)
{
	static const char mark[] = "SUBSYSTEM=infiniband";
	bool found = false;
	char text[2048];

	for (int i = 0; i < UEVENTS_AT_ONCE; i++) {
		const ssize_t length = recv(fd, text, sizeof(text), 0);

		if (length < 0)
			return found || errno == ENOBUFS;
		found |= memmem(text, (size_t)length, mark, strlen(mark)) != NULL;
	}
	return found;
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
	if ((causes & WAKER_DEVICES) && !read_uevents(waker->uevents))
		causes &= ~(uint32_t)WAKER_DEVICES;
	return causes;
}
