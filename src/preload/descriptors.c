/* SPDX-License-Identifier: BSD-2-Clause */
/* Stand-ins for the functions that make, use and close a channel. */
#undef _FORTIFY_SOURCE
#include <fcntl.h>
#include <link.h>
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

/* librdmacm's header clashes with the kernel's. */
struct rdma_event_channel {
	int fd;
};

struct rdma_event_channel *rdma_create_event_channel(void);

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

static int find_librdmacm(struct dl_phdr_info *object, size_t size __attribute__((unused)),
			  void *path)
{
	const char *name = strrchr(object->dlpi_name, '/');

	*(const char **)path = object->dlpi_name;
	return name && strncmp(name, "/librdmacm", strlen("/librdmacm")) == 0;
}

/* RTLD_NEXT does not see a library that came with a plug-in or a Python module. */
static void *find_in_librdmacm(const char *name)
{
	void *function = dlsym(RTLD_NEXT, name);
	const char *path;

	if (function || !dl_iterate_phdr(find_librdmacm, &path))
		return function;

	void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);

	if (library) {
		function = dlsym(library, name);
		dlclose(library);
	}
	return function;
}

static bool in_one_library(const void *a, const void *b)
{
	Dl_info first;
	Dl_info second;

	return dladdr(a, &first) && dladdr(b, &second) && first.dli_fbase == second.dli_fbase;
}

/* If this fails, rdma_listen() tries again. */
static void wrap_early(int fd)
{
	lock_take();

	struct channel *channel = channel_find(fd);

	if (channel)
		channel_wrap(channel);
	lock_release();
}

/*
 * Another thread may wait on a channel before anything listens on it, so it is wrapped at once.
 * Not so those that librdmacm makes for itself, one for each synchronous id.
 */
struct rdma_event_channel *rdma_create_event_channel(void)
{
	void *next = find_in_librdmacm(__func__);

	if (!next) {
		errno = ENOSYS;
		return NULL;
	}

	struct rdma_event_channel *channel = ((typeof(rdma_create_event_channel) *)next)();

	if (channel && !in_one_library(next, __builtin_return_address(0)))
		wrap_early(channel->fd);
	return channel;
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
	const int err = channel ? control_channel(epoll, operation, channel, event) : -EBADF;

	lock_release();
	if (err)
		errno = -err;
	return err ? -1 : 0;
}
