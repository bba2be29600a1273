/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the table of descriptor numbers, and wraps the program's event channels. */
#include "preload/channel.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "util/fd.h"

#define PAGE_SLOTS 4096U
#define PAGES 16384U

/* The table of descriptor numbers. */

struct number_slot {
	_Atomic enum number_use use;
	_Atomic uint64_t data_bits; /* for an epoll set: bit_of() the data of each channel in it */
	struct channel *channel;
};

/* Pages are never freed, so they can be read without the lock. */
static struct number_slot *_Atomic pages[PAGES];
static atomic_int end;

static struct number_slot *slot_of(int fd)
{
	const uint32_t number = (uint32_t)fd;
	struct number_slot *page = number / PAGE_SLOTS < PAGES ? pages[number / PAGE_SLOTS] : NULL;

	return page ? &page[number % PAGE_SLOTS] : NULL;
}

/* This uses mmap() and not malloc(), since dup2() may be called in a signal handler. */
static struct number_slot *make_slot(int fd)
{
	const uint32_t index = (uint32_t)fd / PAGE_SLOTS;

	if (index < PAGES && !pages[index]) {
		void *page = mmap(NULL, PAGE_SLOTS * sizeof(struct number_slot),
				  PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		pages[index] = page == MAP_FAILED ? NULL : page;
	}
	return slot_of(fd);
}

static uint64_t bit_of(uint64_t data)
{
	return UINT64_C(1) << ((data * UINT64_C(0x9e3779b97f4a7c15)) >> 58);
}

enum number_use number_use(int fd)
{
	const struct number_slot *slot = slot_of(fd);

	return slot ? slot->use : NUMBER_OTHER;
}

bool number_may_report(int epoll, uint64_t data)
{
	const struct number_slot *slot = slot_of(epoll);

	return slot && (slot->data_bits & bit_of(data));
}

int numbers_end(void)
{
	return end;
}

bool number_note(int fd, enum number_use use, struct channel *channel)
{
	struct number_slot *slot = make_slot(fd);

	if (!slot)
		return false;
	if (use != NUMBER_EPOLL_SET)
		slot->data_bits = 0;
	slot->channel = channel;
	slot->use = use;
	if (fd >= end)
		end = fd + 1;
	return true;
}

static void number_note_epoll_set(int epoll, uint64_t data)
{
	if (number_note(epoll, NUMBER_EPOLL_SET, NULL))
		slot_of(epoll)->data_bits |= bit_of(data);
}

struct channel *number_channel(int fd, enum number_use use)
{
	const struct number_slot *slot = slot_of(fd);

	return slot && slot->use == use ? slot->channel : NULL;
}

/* The channels. */

/* Removed channels are kept for reuse, since close() may be called where free() is not safe. */
static struct channel *unused;

struct channel *channel_find(int fd)
{
	return number_channel(fd, NUMBER_CHANNEL);
}

static dev_t node_of(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISCHR(status.st_mode) ? status.st_rdev : 0;
}

struct channel *channel_add(int fd)
{
	static uint64_t serial;

	if (!unused)
		unused = calloc(1, sizeof(*unused));

	struct channel *channel = unused;

	if (!channel || !number_note(fd, NUMBER_CHANNEL, channel))
		return NULL;
	unused = channel->next_unused;
	*channel = (struct channel){ .fd = fd,
				     .kernel_fd = -1,
				     .node = node_of(fd),
				     .serial = ++serial,
				     .entries = channel->entries };
	channel->entries.count = 0;
	return channel;
}

void channel_remove(struct channel *channel)
{
	if (channel_is_wrapped(channel) && channel_is_intact(channel))
		close(channel->kernel_fd);
	number_note(channel->fd, NUMBER_OTHER, NULL);
	channel->next_unused = unused;
	unused = channel;
}

void channel_reset_unused(void)
{
	unused = NULL;
}

int channel_wrap(struct channel *channel)
{
	if (channel_is_wrapped(channel))
		return 0;

	const int kernel_fd = fd_duplicate(channel->fd);

	if (kernel_fd < 0)
		return negative_errno();

	const int on_exec = fcntl(channel->fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0;
	const int epoll = epoll_create1(EPOLL_CLOEXEC);

	if (epoll < 0 || fd_poll_for(epoll, kernel_fd, 0) ||
	    fcntl(epoll, F_SETFL, fcntl(kernel_fd, F_GETFL) & O_NONBLOCK) ||
	    dup3(epoll, channel->fd, on_exec) < 0) {
		const int err = fd_fail(epoll);

		close(kernel_fd);
		return err;
	}
	close(epoll);
	fcntl(kernel_fd, F_SETFL, O_NONBLOCK);
	number_note(kernel_fd, NUMBER_OURS, channel);
	channel->kernel_fd = kernel_fd;
	return 0;
}

bool channel_is_wrapped(const struct channel *channel)
{
	return channel->kernel_fd >= 0;
}

int channel_kernel_fd(const struct channel *channel)
{
	return channel_is_wrapped(channel) ? channel->kernel_fd : channel->fd;
}

int channel_move_kernel_fd(struct channel *channel)
{
	const int moved = fd_duplicate(channel->kernel_fd);
	const int err = channel_hold(channel, moved);

	if (err) {
		fd_close(moved);
		return err;
	}
	epoll_ctl(channel->fd, EPOLL_CTL_DEL, channel->kernel_fd, NULL);
	channel->kernel_fd = moved;
	return 0;
}

/*
 * An epoll entry is tied to both a number and a file, so this fails if the number has been reused.
 */
static bool is_in_set(int epoll, int fd)
{
	struct epoll_event unchanged = { .events = EPOLLIN };

	return !epoll_ctl(epoll, EPOLL_CTL_MOD, fd, &unchanged);
}

/*
 * The device node is checked first, so that we never change an entry in one of the program's epoll
 * sets.
 */
bool channel_is_at(const struct channel *channel, int fd)
{
	if (channel_find(fd) != channel)
		return false;
	if (!channel_is_wrapped(channel))
		return node_of(fd) == channel->node;
	return node_of(channel->kernel_fd) == channel->node && is_in_set(fd, channel->kernel_fd);
}

bool channel_is_intact(const struct channel *channel)
{
	return channel_is_at(channel, channel->fd);
}

int channel_hold(struct channel *channel, int fd)
{
	const int err = fd_poll_for(channel->fd, fd, 0);

	if (!err)
		number_note(fd, NUMBER_OURS, channel);
	return err;
}

bool channel_holds(const struct channel *channel, int fd)
{
	return fd >= 0 && channel_is_wrapped(channel) && is_in_set(channel->fd, fd);
}

void channel_set_entry(struct channel *channel, int epoll, const struct epoll_event *event)
{
	for (size_t i = channel->entries.count; i--;)
		if (channel->entries.items[i].epoll == epoll &&
		    channel->entries.items[i].fd == channel->fd)
			ARRAY_REMOVE(channel->entries, i);
	/* If memory runs out here, the program may be woken for nothing. */
	if (event && !ARRAY_APPEND(channel->entries, { epoll, channel->fd, *event }))
		number_note_epoll_set(epoll, event->data.u64);
}
