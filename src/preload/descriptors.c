/* SPDX-License-Identifier: BSD-2-Clause */
/* Stand-ins for libc's functions that open, use and close a channel. */
#undef _FORTIFY_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>

#include "preload/dispatch.h"
#include "preload/ids.h"
#include "preload/lock.h"
#include "preload/next.h"
#include "util/fd.h"

DEFINE_NEXT(open)
DEFINE_NEXT(open64)
DEFINE_NEXT(write)
DEFINE_NEXT(close)
DEFINE_NEXT(epoll_ctl)

/* Whose channels these are. The child of a vfork() has the same memory, and other descriptors. */
static pid_t owner;

static void start_child(void)
{
	owner = getpid();
	ids_disown();
	lock_release();
}

static void watch_forks(void)
{
	owner = getpid();
	pthread_atfork(lock_take, lock_release, start_child);
}

static bool is_programs_channel(int fd)
{
	return channel_is_known(fd) && !lock_is_held();
}

static void forget_channel(int fd)
{
	struct channel *channel = channel_find(fd);

	if (channel) {
		ids_remove_of(channel);
		channel_remove(channel);
	}
}

/* librdmacm checks with fstat() what it has opened, so it is too early to wrap it. */
static int note_opened(int fd, const char *path, int flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (fd < 0 || (flags & O_ACCMODE) != O_RDWR || strcmp(path, UCMA_PATH) != 0)
		return fd;
	pthread_once(&once, watch_forks);
	lock_take();
	forget_channel(fd);

	const bool added = channel_add(fd) != NULL;

	lock_release();
	if (added)
		return fd;
	close(fd);
	errno = ENOMEM;
	return -1;
}

static mode_t mode_of(int flags, va_list arguments)
{
	return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t)
								     : 0;
}

int open(const char *path, int flags, ...)
{
	va_list arguments;

	va_start(arguments, flags);

	const int fd = next_open()(path, flags, mode_of(flags, arguments));

	va_end(arguments);
	return note_opened(fd, path, flags);
}

int open64(const char *path, int flags, ...)
{
	va_list arguments;

	va_start(arguments, flags);

	const int fd = next_open64()(path, flags, mode_of(flags, arguments));

	va_end(arguments);
	return note_opened(fd, path, flags);
}

/* Apart, so that a write() to any other descriptor needs no more stack than it did. */
__attribute__((noinline)) static ssize_t write_to_channel(int fd, const void *data, size_t size)
{
	struct cm_command command;

	if (!cm_command_read(&command, data, size))
		return next_write()(fd, data, size);

	const int before = errno;
	const int err = dispatch_command(fd, &command);

	errno = err ? -err : before;
	return err ? -1 : (ssize_t)size;
}

ssize_t write(int fd, const void *data, size_t size)
{
	return is_programs_channel(fd) ? write_to_channel(fd, data, size)
				       : next_write()(fd, data, size);
}

int close(int fd)
{
	if (is_programs_channel(fd) && getpid() == owner) {
		lock_take();
		forget_channel(fd);
		lock_release();
	}
	return next_close()(fd);
}

/* An entry belongs to the file, so that must be the wrapping one. */
static int control_channel(int epoll, int operation, struct channel *channel,
			   const struct epoll_event *event)
{
	struct epoll_event ours = event ? *event : (struct epoll_event){ 0 };

	if (operation == EPOLL_CTL_ADD && !channel_wrap(channel))
		ours.events &= ~(uint32_t)EPOLLEXCLUSIVE; /* not allowed for an epoll descriptor */
	if (next_epoll_ctl()(epoll, operation, channel->fd, event ? &ours : NULL))
		return negative_errno();
	channel_set_entry(channel, epoll, operation == EPOLL_CTL_DEL ? NULL : &ours);
	return 0;
}

int epoll_ctl(int epoll, int operation, int fd, struct epoll_event *event)
{
	if (!is_programs_channel(fd))
		return next_epoll_ctl()(epoll, operation, fd, event);
	lock_take();

	struct channel *channel = channel_find(fd);
	const bool is_channel = channel && channel_is_intact(channel);
	const int err = is_channel ? control_channel(epoll, operation, channel, event) : 0;

	if (!is_channel)
		forget_channel(fd);
	lock_release();
	if (!is_channel)
		return next_epoll_ctl()(epoll, operation, fd, event);
	if (err)
		errno = -err;
	return err ? -1 : 0;
}
