/* SPDX-License-Identifier: BSD-2-Clause */
#include "preload/channel.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "util/fd.h"

#define PAGE_SLOTS 4096U
#define PAGES 16384U

struct channel_page {
	struct channel *_Atomic slots[PAGE_SLOTS];
};

/* Pages are never freed, so they can be read without the lock. */
static struct channel_page *_Atomic pages[PAGES];

struct channel *channel_find(int fd)
{
	const uint32_t number = (uint32_t)fd;
	const struct channel_page *page =
		number / PAGE_SLOTS < PAGES ? pages[number / PAGE_SLOTS] : NULL;

	return page ? page->slots[number % PAGE_SLOTS] : NULL;
}

bool channel_is_known(int fd)
{
	return channel_find(fd) != NULL;
}

static bool put(int fd, struct channel *channel)
{
	const uint32_t number = (uint32_t)fd;

	if (number / PAGE_SLOTS >= PAGES)
		return false;
	if (!pages[number / PAGE_SLOTS])
		pages[number / PAGE_SLOTS] = calloc(1, sizeof(struct channel_page));

	struct channel_page *page = pages[number / PAGE_SLOTS];

	if (page)
		page->slots[number % PAGE_SLOTS] = channel;
	return page != NULL;
}

static dev_t node_of(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISCHR(status.st_mode) ? status.st_rdev : 0;
}

struct channel *channel_add(int fd)
{
	static uint64_t serial;
	struct channel *channel = malloc(sizeof(*channel));

	if (channel)
		*channel = (struct channel){
			.fd = fd, .kernel_fd = fd, .node = node_of(fd), .serial = ++serial
		};
	if (channel && put(fd, channel))
		return channel;
	free(channel);
	return NULL;
}

void channel_remove(struct channel *channel)
{
	if (channel_is_wrapped(channel) && channel_is_intact(channel))
		close(channel->kernel_fd);
	put(channel->fd, NULL);
	free(channel->entries.items);
	free(channel);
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
	channel->kernel_fd = kernel_fd;
	return 0;
}

bool channel_is_wrapped(const struct channel *channel)
{
	return channel->kernel_fd != channel->fd;
}

bool channel_is_intact(const struct channel *channel)
{
	struct epoll_event unchanged = { .events = EPOLLIN };

	if (!channel_is_wrapped(channel))
		return node_of(channel->fd) == channel->node;
	return !epoll_ctl(channel->fd, EPOLL_CTL_MOD, channel->kernel_fd, &unchanged);
}

void channel_set_entry(struct channel *channel, int epoll, const struct epoll_event *event)
{
	for (size_t i = channel->entries.count; i--;)
		if (channel->entries.items[i].epoll == epoll)
			ARRAY_REMOVE(channel->entries, i);
	/* Without the memory, the program may be woken for nothing. */
	if (event)
		ARRAY_APPEND(channel->entries, { epoll, *event });
}
