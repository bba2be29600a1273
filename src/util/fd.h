/* SPDX-License-Identifier: BSD-2-Clause */
/* Provides helpers for file descriptors. A negative descriptor means that there is none. */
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

/* Closes @fd after a failed call, and returns that call's negative errno. */
static inline int fd_fail(int fd)
{
	const int err = negative_errno();

	fd_close(fd);
	return err;
}

/* Duplicates @fd to a number above standard error. Returns -1 and sets errno on failure. */
static inline int fd_duplicate(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

/*
 * If @fd took the number of a closed standard stream, moves it to a higher one, so that the
 * program's output cannot end up in it. Returns the descriptor or a negative errno. A negative @fd
 * is passed through.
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

/*
 * Adds @fd to @epoll, which then reports @tag while @fd is readable. If @fd is negative, this
 * returns the errno of the call that failed to open it.
 */
static inline int fd_poll_for(int epoll, int fd, uint32_t tag)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u32 = tag };

	return fd < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) ? negative_errno() : 0;
}

#endif
