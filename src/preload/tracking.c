/* SPDX-License-Identifier: BSD-2-Clause */
#include "preload/tracking.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "preload/ids.h"
#include "preload/lock.h"
#include "preload/messages.h"

/* Whose channels these are. The child of a vfork() has the same memory, and other descriptors. */
static _Atomic pid_t owner;

bool tracking_is_on(void)
{
	return !lock_is_held() && getpid() == owner;
}

/* Another of the program's numbers for @channel, or -1. */
static int find_copy(const struct channel *channel, int fd)
{
	for (int copy = 0; channel->has_copies && copy < numbers_end(); copy++) {
		if (copy == fd || channel_find(copy) != channel)
			continue;
		if (channel_is_at(channel, copy))
			return copy;
		number_note(copy, NUMBER_OTHER, NULL);
	}
	return -1;
}

/* A channel ends with the last of its numbers. */
static void forget_number(int fd, bool in_child)
{
	struct channel *channel = channel_find(fd);

	if (channel) {
		const int copy = find_copy(channel, fd);

		channel->fd = copy >= 0 ? copy : fd;
		if (copy < 0) {
			ids_remove_of(channel, in_child);
			channel_remove(channel);
		}
	}
	number_note(fd, NUMBER_OTHER, NULL);
}

/* The kernel refuses a child's commands on its parent's channels, so it has no use for them. */
static void take_over(void)
{
	owner = getpid();
	messages_drop();
	for (int fd = 0; fd < numbers_end(); fd++)
		if (number_use(fd) != NUMBER_OTHER)
			forget_number(fd, true);
}

static void start_child(void)
{
	take_over();
	lock_release();
}

static void watch_forks(void)
{
	pthread_atfork(lock_take, lock_release, start_child);
}

struct channel *tracking_find(int fd)
{
	struct channel *channel = channel_find(fd);

	if (!channel)
		return NULL;
	if (!channel_is_at(channel, fd)) {
		forget_number(fd, false);
		return NULL;
	}
	channel->fd = fd;
	return channel;
}

bool tracking_is_channel(int fd)
{
	if (number_use(fd) != NUMBER_CHANNEL || !tracking_is_on())
		return false;
	lock_take();

	const bool is_channel = tracking_find(fd) != NULL;

	lock_release();
	return is_channel;
}

bool tracking_add(int fd)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	lock_take();
	/* This is the first channel, or the process was made without fork()'s handlers. */
	if (owner != getpid())
		take_over();
	forget_number(fd, false);

	const bool added = channel_add(fd) != NULL;

	lock_release();
	return added;
}

/* The channel that we keep @fd for, or NULL. */
static struct channel *find_holder(int fd)
{
	struct channel *channel = number_channel(fd, NUMBER_OURS);

	return channel && channel_is_intact(channel) && channel_holds(channel, fd) ? channel : NULL;
}

bool tracking_close(int fd)
{
	if (number_use(fd) == NUMBER_OTHER || !tracking_is_on())
		return true;
	lock_take();

	const bool is_ours = find_holder(fd) != NULL;

	if (!is_ours)
		forget_number(fd, false);
	lock_release();
	return !is_ours;
}

static bool copy_matters(int fd, int copy)
{
	return (number_use(fd) == NUMBER_CHANNEL || number_use(copy) != NUMBER_OTHER) &&
	       tracking_is_on();
}

/* A listen's descriptors can be made again afterwards, but the kernel's channel cannot. */
static int vacate(int fd)
{
	struct channel *holder = find_holder(fd);

	if (holder)
		return holder->kernel_fd == fd ? channel_move_kernel_fd(holder) : 0;
	if (number_use(fd) != NUMBER_OTHER)
		forget_number(fd, false);
	return 0;
}

int tracking_before_copy(int fd, int onto)
{
	if (!copy_matters(fd, onto))
		return 0;
	lock_take();

	struct channel *channel = tracking_find(fd);
	int err = channel ? channel_wrap(channel) : 0;

	if (!err)
		err = vacate(onto);
	lock_release();
	return err;
}

void tracking_after_copy(int fd, int copy)
{
	if (copy < 0 || !copy_matters(fd, copy))
		return;
	lock_take();

	const struct channel *holder = number_channel(copy, NUMBER_OURS);

	forget_number(copy, false);
	if (holder && channel_is_intact(holder))
		ids_mend_of(holder);

	struct channel *channel = tracking_find(fd);

	if (channel && number_note(copy, NUMBER_CHANNEL, channel))
		channel->has_copies = true;
	lock_release();
}
