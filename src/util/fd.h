/* SPDX-License-Identifier: BSD-2-Clause */
/* Descriptors that may be negative, for none. */
#ifndef UTIL_FD_H
#define UTIL_FD_H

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

#endif
