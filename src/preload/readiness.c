/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Replacements for poll(), select() and epoll_wait(). A program that sees its channel as readable
 * will wait for an event, so these hide input that was only for this library.
 */
#undef _FORTIFY_SOURCE
#include <poll.h>
#include <sys/param.h>
#include <sys/select.h>

#include "preload/base.h"
#include "preload/dispatch.h"
#include "preload/ids.h"
#include "preload/tracking.h"
#include "util/clock.h"

#define NEVER INT64_MAX
#define LONGEST_TICK (10 * MILLISECOND) /* clock_coarse() lags by up to this much */

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): what _FORTIFY_SOURCE calls
int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t size);
int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		const sigset_t *mask, size_t size);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

DEFINE_NEXT(poll)
DEFINE_NEXT(ppoll)
DEFINE_NEXT(__poll_chk)
DEFINE_NEXT(__ppoll_chk)
DEFINE_NEXT(select)
DEFINE_NEXT(pselect)
DEFINE_NEXT(epoll_wait)
DEFINE_NEXT(epoll_pwait)

static int64_t deadline_in(int64_t time)
{
	return time ? clock_coarse() + time + LONGEST_TICK : 0;
}

static int64_t deadline_in_ms(int timeout)
{
	return timeout < 0 ? NEVER : deadline_in(timeout * MILLISECOND);
}

static int64_t deadline_after(const struct timespec *timeout)
{
	if (!timeout || (uint64_t)timeout->tv_sec > INT32_MAX)
		return NEVER;
	return deadline_in(timeout->tv_sec * SECOND + timeout->tv_nsec % SECOND);
}

static int ms_until(int64_t deadline)
{
	const int64_t left = clock_until(deadline) / MILLISECOND;

	return deadline == NEVER ? -1 : (int)MIN(left, INT32_MAX);
}

static const struct timespec *time_until(int64_t deadline, struct timespec *left)
{
	*left = clock_timespec(clock_until(deadline));
	return deadline == NEVER ? NULL : left;
}

static bool needs_sifting(int ready)
{
	return ready > 0 && ids_any_listens();
}

static bool is_false_alarm(int fd)
{
	if (number_use(fd) != NUMBER_CHANNEL || !tracking_is_on())
		return false;
	lock_take();

	const struct channel *channel = tracking_find(fd);
	const bool is_false = channel && events_is_false_alarm(channel);

	lock_release();
	return is_false;
}

/*
 * Each sift_ function removes the false alarms from a result, and returns true if nothing is left.
 */

static bool sift_polled(struct pollfd *fds, nfds_t count, int *ready)
{
	if (!needs_sifting(*ready))
		return false;
	for (nfds_t i = 0; i < count; i++) {
		if ((fds[i].revents & (POLLIN | POLLRDNORM)) && is_false_alarm(fds[i].fd)) {
			fds[i].revents = 0;
			--*ready;
		}
	}
	return !*ready;
}

int poll(struct pollfd *fds, nfds_t count, int timeout)
{
	const int64_t deadline = deadline_in_ms(timeout);
	int ready = next_poll()(fds, count, timeout);

	while (sift_polled(fds, count, &ready))
		ready = next_poll()(fds, count, ms_until(deadline));
	return ready;
}

int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
	const int64_t deadline = deadline_after(timeout);
	int ready = next_ppoll()(fds, count, timeout, mask);

	for (struct timespec left; sift_polled(fds, count, &ready);)
		ready = next_ppoll()(fds, count, time_until(deadline, &left), mask);
	return ready;
}

/* If the array is too small, libc's own function reports the overflow. */
int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t size)
{
	return size / sizeof(*fds) < count ? next___poll_chk()(fds, count, timeout, size)
					   : poll(fds, count, timeout);
}

int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		const sigset_t *mask, size_t size)
{
	return size / sizeof(*fds) < count ? next___ppoll_chk()(fds, count, timeout, mask, size)
					   : ppoll(fds, count, timeout, mask);
}

/* The sets of a call to select(), and what they held before it. */
struct selected {
	int count;
	fd_set *sets[3];
	fd_set asked[3];
	size_t size; /* bytes in each set; 0 if the program's sets may be larger than an fd_set */
};

static void save_sets(struct selected *selected, int count, fd_set *reading, fd_set *writing,
		      fd_set *excepting)
{
	fd_set *const sets[] = { reading, writing, excepting };

	selected->count = count;
	selected->size = reading && count > 0 && count <= FD_SETSIZE
				 ? howmany((size_t)count, NFDBITS) * sizeof(fd_mask)
				 : 0;
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		selected->sets[i] = sets[i];
		if (sets[i])
			memcpy(&selected->asked[i], sets[i], selected->size);
	}
}

/* If nothing is left, this restores the sets to what the program asked for. */
static bool sift_selected(const struct selected *selected, int *ready)
{
	if (!selected->size || !needs_sifting(*ready))
		return false;
	for (int fd = 0; fd < selected->count; fd++) {
		if (FD_ISSET(fd, selected->sets[0]) && is_false_alarm(fd)) {
			FD_CLR(fd, selected->sets[0]);
			--*ready;
		}
	}
	for (size_t i = 0; !*ready && i < ARRAY_SIZE(selected->sets); i++)
		if (selected->sets[i])
			memcpy(selected->sets[i], &selected->asked[i], selected->size);
	return !*ready;
}

/* Linux leaves the time that is left in @timeout. */
int select(int count, fd_set *reading, fd_set *writing, fd_set *excepting, struct timeval *timeout)
{
	struct selected selected;
	int ready;

	save_sets(&selected, count, reading, writing, excepting);
	do
		ready = next_select()(count, reading, writing, excepting, timeout);
	while (sift_selected(&selected, &ready));
	return ready;
}

int pselect(int count, fd_set *reading, fd_set *writing, fd_set *excepting,
	    const struct timespec *timeout, const sigset_t *mask)
{
	const int64_t deadline = deadline_after(timeout);
	struct selected selected;

	save_sets(&selected, count, reading, writing, excepting);

	int ready = next_pselect()(count, reading, writing, excepting, timeout, mask);

	for (struct timespec left; sift_selected(&selected, &ready);)
		ready = next_pselect()(count, reading, writing, excepting,
				       time_until(deadline, &left), mask);
	return ready;
}

static void sift_channel(const struct channel *channel, int epoll, struct epoll_event *events,
			 int *ready)
{
	ARRAY_FOR_EACH(entry, channel->entries) {
		int i = 0;

		while (i < *ready && events[i].data.u64 != entry->event.data.u64)
			i++;
		if (entry->epoll != epoll || i == *ready || !channel_is_intact(channel) ||
		    !events_is_false_alarm(channel))
			continue;
		events[i] = events[--*ready];
		if (entry->event.events & EPOLLONESHOT)
			epoll_ctl(epoll, EPOLL_CTL_MOD, entry->fd, &entry->event);
	}
}

static bool may_report_a_channel(int epoll, const struct epoll_event *events, int ready)
{
	for (int i = 0; i < ready; i++)
		if (number_may_report(epoll, events[i].data.u64))
			return true;
	return false;
}

static bool sift_events(int epoll, struct epoll_event *events, int *ready)
{
	const struct tracked_id *listen;

	if (!needs_sifting(*ready) || !may_report_a_channel(epoll, events, *ready) ||
	    !tracking_is_on())
		return false;
	lock_take();
	TAILQ_FOREACH(listen, &ids_listening, link)
		sift_channel(listen->channel, epoll, events, ready);
	lock_release();
	return !*ready;
}

int epoll_wait(int epoll, struct epoll_event *events, int most, int timeout)
{
	const int64_t deadline = deadline_in_ms(timeout);
	int ready = next_epoll_wait()(epoll, events, most, timeout);

	while (sift_events(epoll, events, &ready))
		ready = next_epoll_wait()(epoll, events, most, ms_until(deadline));
	return ready;
}

int epoll_pwait(int epoll, struct epoll_event *events, int most, int timeout, const sigset_t *mask)
{
	const int64_t deadline = deadline_in_ms(timeout);
	int ready = next_epoll_pwait()(epoll, events, most, timeout, mask);

	while (sift_events(epoll, events, &ready))
		ready = next_epoll_pwait()(epoll, events, most, ms_until(deadline), mask);
	return ready;
}

#if __GLIBC_PREREQ(2, 35)
DEFINE_NEXT(epoll_pwait2)

int epoll_pwait2(int epoll, struct epoll_event *events, int most, const struct timespec *timeout,
		 const sigset_t *mask)
{
	const int64_t deadline = deadline_after(timeout);
	int ready = next_epoll_pwait2()(epoll, events, most, timeout, mask);

	for (struct timespec left; sift_events(epoll, events, &ready);)
		ready = next_epoll_pwait2()(epoll, events, most, time_until(deadline, &left), mask);
	return ready;
}
#endif
