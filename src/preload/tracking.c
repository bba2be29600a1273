/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps our record of the program's descriptors right through open(), dup(), close() and fork(). */
#include "preload/tracking.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "preload/base.h"
#include "preload/ids.h"

/*
 * The process that owns the channels. The child of a vfork() shares our memory, but not our
 * descriptors.
 */
static _Atomic pid_t owner;

bool tracking_is_on(void)
{
	return !lock_is_held() && getpid() == owner;
}

/* Returns a descriptor other than @fd that the program has for @channel, or -1. */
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

/* A channel is removed when the last of its descriptors is forgotten. */
static void forget_number(int fd)
{
	struct channel *channel = channel_find(fd);

	if (channel) {
		const int copy = find_copy(channel, fd);

		channel->fd = copy >= 0 ? copy : fd;
		if (copy < 0) {
			ids_remove_of(channel);
			channel_remove(channel);
		}
	}
	number_note(fd, NUMBER_OTHER, NULL);
}

/* Returns the channel for which we keep @fd, or NULL. */
static struct channel *find_holder(int fd)
{
	struct channel *channel = number_channel(fd, NUMBER_OURS);

	return channel && channel_is_intact(channel) && channel_holds(channel, fd) ? channel : NULL;
}

/* Each check needs the kernel's channel, so that is closed last. */
static void close_inherited(void)
{
	for (int fd = 0; fd < numbers_end(); fd++) {
		const struct channel *holder = find_holder(fd);

		if (holder && holder->kernel_fd != fd)
			close(fd);
	}
	for (int fd = 0; fd < numbers_end(); fd++)
		if (find_holder(fd))
			close(fd);
}

/*
 * The kernel refuses a child's commands on its parent's channels, so a child starts with no state.
 * It reads none of our lists, since another thread may have been changing one at the fork. That is
 * why fork() need not wait for the lock, which could deadlock with the program's own fork handlers.
 */
static void take_over(void)
{
	if (owner == getpid())
		return;
	lock_reset();
	lock_take();
	close_inherited();
	for (int fd = 0; fd < numbers_end(); fd++)
		if (number_use(fd) != NUMBER_OTHER)
			number_note(fd, NUMBER_OTHER, NULL);
	ids_reset();
	channel_reset_unused();
	messages_drop();
	owner = getpid();
	lock_release();
}

__attribute__((constructor)) static void watch_forks(void)
{
	owner = getpid();
	pthread_atfork(NULL, NULL, take_over);
}

struct channel *tracking_find(int fd)
{
	struct channel *channel = channel_find(fd);

	if (!channel)
		return NULL;
	if (!channel_is_at(channel, fd)) {
		forget_number(fd);
		return NULL;
	}
	channel->fd = fd;
	return channel;
}

int tracking_kernel_fd(int fd)
{
	if (number_use(fd) != NUMBER_CHANNEL || !tracking_is_on())
		return -1;
	lock_take();

	const struct channel *channel = tracking_find(fd);
	const int kernel_fd = channel ? channel_kernel_fd(channel) : -1;

	lock_release();
	return kernel_fd;
}

bool tracking_add(int fd)
{
	/* A child can be created without running the fork handlers. */
	take_over();
	lock_take();
	forget_number(fd);

	const bool added = channel_add(fd) != NULL;

	lock_release();
	return added;
}

bool tracking_close(int fd)
{
	if (number_use(fd) == NUMBER_OTHER || !tracking_is_on())
		return true;
	lock_take();

	const bool is_ours = find_holder(fd) != NULL;

	if (!is_ours)
		forget_number(fd);
	lock_release();
	return !is_ours;
}

static bool copy_matters(int fd, int copy)
{
	return (number_use(fd) == NUMBER_CHANNEL || number_use(copy) != NUMBER_OTHER) &&
	       tracking_is_on();
}

/*
 * Frees the number @fd for the program. A listen's descriptors can be reopened later, but the
 * kernel's channel must be moved.
 */
static int vacate(int fd)
{
	struct channel *holder = find_holder(fd);

	if (holder && holder->kernel_fd == fd)
		return channel_move_kernel_fd(holder);
	if (holder)
		ids_give_up(holder, fd);
	else if (number_use(fd) != NUMBER_OTHER)
		forget_number(fd);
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

	forget_number(copy);
	if (holder && channel_is_intact(holder))
		ids_mend_of(holder);

	struct channel *channel = tracking_find(fd);

	if (channel && number_note(copy, NUMBER_CHANNEL, channel))
		channel->has_copies = true;
	lock_release();
}
