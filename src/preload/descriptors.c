/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Replacements for the functions of libc and librdmacm that open, copy, write to and close a
 * channel.
 */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <rdma/rdma_cma.h>
#include <stdarg.h>
#include <sys/param.h>

#include "kernel/sysfs.h"
#include "kernel/ucma.h"
#include "preload/base.h"
#include "preload/dispatch.h"
#include "preload/ids.h"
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

/* librdmacm checks what it has opened with fstat(), so the channel cannot be wrapped yet. */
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

ssize_t write(int fd, const void *data, size_t size)
{
	const int kernel_fd = tracking_kernel_fd(fd);

	return kernel_fd < 0 ? next_write()(fd, data, size)
			     : dispatch_write(fd, kernel_fd, data, size);
}

/* To the program, a descriptor that we keep for ourselves looks as if it were not open. */
int close(int fd)
{
	return tracking_close(fd) ? next_close()(fd) : fail_with(-EBADF);
}

#if __GLIBC_PREREQ(2, 34)
DEFINE_NEXT(close_range)
DEFINE_NEXT(closefrom)

/*
 * Closes each descriptor in turn, up to the highest that we know. Returns the first that is left.
 */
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

/*
 * A dup2() or dup3() that is going to fail leaves @copy as it is, so we must not touch it either.
 */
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

/* An epoll entry is tied to the file, so the channel must be wrapped before it is added. */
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

/*
 * Two functions of librdmacm are replaced too, since their commands do not tell us all that we
 * need.
 */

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

/* If wrapping fails here, rdma_listen() tries again. */
static void wrap_early(int fd)
{
	lock_take();

	struct channel *channel = channel_find(fd);

	if (channel)
		channel_wrap(channel);
	lock_release();
}

/*
 * Another thread may wait on a channel before anything listens on it, so the channel is wrapped at
 * once. The channels that librdmacm makes for itself, one for each synchronous id, are not.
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

int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
		   struct ibv_qp_init_attr *qp_init_attr)
{
	typeof(rdma_create_ep) *next = (typeof(rdma_create_ep) *)find_in_librdmacm(__func__);

	if (!next) {
		errno = ENOSYS;
		return -1;
	}

	const int result = next(id, res, pd, qp_init_attr);

	if (!result && !pd && qp_init_attr && (*id)->pd) {
		lock_take();
		ids_note_endpoint(*id);
		lock_release();
	}
	return result;
}
