/* SPDX-License-Identifier: BSD-2-Clause */
/* Descriptors that may be negative, for none. */
#ifndef UTIL_FD_H
#define UTIL_FD_H

#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "util/error.h"

static inline void fd_close(int fd)
{
	if (fd >= 0)
		close(fd);
}

/* negative_errno(), for a failure after which @fd is of no use. */
static inline int fd_fail(int fd)
{
	const int err = negative_errno();

	fd_close(fd);
	return err;
}

/* A copy that takes no closed standard stream's number, or -1 with errno set. */
static inline int fd_duplicate(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

/*
 * Moves @fd off the number of a closed standard stream, so that what the program prints cannot come
 * to it. Returns the descriptor or a negative errno, which @fd may be too.
 */
static inline int fd_above_standard_streams(int fd)
{
	if (fd < 0 || fd > STDERR_FILENO)
		return fd;

	const int moved = fd_duplicate(fd);

	if (moved < 0)
		return fd_fail(fd);
	close(fd);
	return moved;
}

/* Has @epoll report @tag while @fd is readable. A negative @fd is a failure that set errno. */
static inline int fd_poll_for(int epoll, int fd, uint32_t tag)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u32 = tag };

	return fd < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) ? negative_errno() : 0;
}

#endif
