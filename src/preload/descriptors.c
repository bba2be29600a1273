/* SPDX-License-Identifier: BSD-2-Clause */
/* Stand-ins for libc's functions that open, copy, use and close a channel. */
#undef _FORTIFY_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <sys/param.h>

#include "kernel/sysfs.h"
#include "kernel/ucma.h"
#include "preload/dispatch.h"
#include "preload/lock.h"
#include "preload/next.h"
#include "preload/tracking.h"
#include "util/fd.h"

#define BY_NUMBER "/dev/char/"

DEFINE_NEXT(open)
DEFINE_NEXT(open64)
DEFINE_NEXT(write)
DEFINE_NEXT(close)
DEFINE_NEXT(dup)
DEFINE_NEXT(dup2)
DEFINE_NEXT(dup3)
DEFINE_NEXT(fcntl)
DEFINE_NEXT(fcntl64)
DEFINE_NEXT(epoll_ctl)

static int fail_with(int err)
{
	errno = -err;
	return -1;
}

/* If the usual node is missing or is the wrong one, librdmacm opens the device by its number. */
static bool names_rdma_cm(const char *path)
{
	char number[24];

	if (strncmp(path, BY_NUMBER, strlen(BY_NUMBER)) != 0)
		return !strcmp(path, UCMA_PATH);
	return !sysfs_read(number, sizeof(number), "/sys/class/misc/rdma_cm/dev") &&
	       !strcmp(path + strlen(BY_NUMBER), number);
}

/* librdmacm checks with fstat() what it has opened, so it is too early to wrap it. */
static int note_opened(int fd, const char *path, int flags)
{
	if (fd < 0 || (flags & O_ACCMODE) != O_RDWR || !names_rdma_cm(path) || tracking_add(fd))
		return fd;
	close(fd);
	return fail_with(-ENOMEM);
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
	return tracking_is_channel(fd) ? write_to_channel(fd, data, size)
				       : next_write()(fd, data, size);
}

/* To the program, a number that we keep is one that is not open. */
int close(int fd)
{
	return tracking_close(fd) ? next_close()(fd) : fail_with(-EBADF);
}

#if __GLIBC_PREREQ(2, 34)
DEFINE_NEXT(close_range)
DEFINE_NEXT(closefrom)

/* Closes one by one as far as we know any number. Returns the first that is left. */
static unsigned int close_known(unsigned int first, unsigned int last)
{
	const int before = errno;
	unsigned int fd = first;

	if (!tracking_is_on())
		return first;
	for (; fd <= last && fd < (unsigned int)numbers_end(); fd++)
		close((int)fd);
	errno = before;
	return fd;
}

int close_range(unsigned int first, unsigned int last, int flags)
{
	const unsigned int rest = flags ? first : close_known(first, last);

	return rest > last && first <= last ? 0 : next_close_range()(rest, last, flags);
}

void closefrom(int first)
{
	next_closefrom()((int)close_known((unsigned int)MAX(first, 0), INT32_MAX));
}
#endif

static int note_copy(int fd, int copy)
{
	tracking_after_copy(fd, copy);
	return copy;
}

int dup(int fd)
{
	const int err = tracking_before_copy(fd, -1);

	return err ? fail_with(err) : note_copy(fd, next_dup()(fd));
}

/* A call that is going to fail leaves @copy as it is, and so must we. */
static int prepare_to_replace(int fd, int copy, int flags)
{
	const bool stays = number_use(copy) != NUMBER_OTHER &&
			   ((flags & ~O_CLOEXEC) || next_fcntl()(fd, F_GETFD) < 0);

	return stays ? 0 : tracking_before_copy(fd, copy);
}

int dup2(int fd, int copy)
{
	if (fd == copy)
		return next_dup2()(fd, copy);

	const int err = prepare_to_replace(fd, copy, 0);

	return err ? fail_with(err) : note_copy(fd, next_dup2()(fd, copy));
}

int dup3(int fd, int copy, int flags)
{
	const int err = fd == copy ? 0 : prepare_to_replace(fd, copy, flags);

	return err ? fail_with(err) : note_copy(fd, next_dup3()(fd, copy, flags));
}

/* As in libc, the argument is taken as a pointer whatever it is, and even if there is none. */
static int control_file(typeof(fcntl) *next, int fd, int command, va_list arguments)
{
	void *argument = va_arg(arguments, void *);

	if (command != F_DUPFD && command != F_DUPFD_CLOEXEC)
		return next(fd, command, argument);

	const int err = tracking_before_copy(fd, -1);

	return err ? fail_with(err) : note_copy(fd, next(fd, command, argument));
}

int fcntl(int fd, int command, ...)
{
	va_list arguments;

	va_start(arguments, command);

	const int result = control_file(next_fcntl(), fd, command, arguments);

	va_end(arguments);
	return result;
}

int fcntl64(int fd, int command, ...)
{
	va_list arguments;

	va_start(arguments, command);

	const int result = control_file(next_fcntl64(), fd, command, arguments);

	va_end(arguments);
	return result;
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
	if (number_use(fd) != NUMBER_CHANNEL || !tracking_is_on())
		return next_epoll_ctl()(epoll, operation, fd, event);
	lock_take();

	struct channel *channel = tracking_find(fd);
	const int err = channel ? control_channel(epoll, operation, channel, event) : 0;

	lock_release();
	if (!channel)
		return next_epoll_ctl()(epoll, operation, fd, event);
	return err ? fail_with(err) : 0;
}
