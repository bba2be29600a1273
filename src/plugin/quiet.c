/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libibverbs warns through stderr when it is first used, and has no switch for that. So for that
 * one call a stream stands in for stderr that drops this thread's text, and passes on that of the
 * others.
 */
#include "plugin/quiet.h"

#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kernel/sysfs.h"

#define LOW_MEMLOCK 32768 /* libibverbs' own threshold */

static _Atomic pthread_t silenced;

static ssize_t write_for_others(void *real, const char *text, size_t length)
{
	return (ssize_t)(pthread_equal(silenced, pthread_self()) ? length
								 : fwrite(text, 1, length, real));
}

/* Another thread may hold on to it, so it is never closed. */
static FILE *make_stand_in(FILE *real)
{
	static char least_buffer[1];
	FILE *stand_in =
		fopencookie(real, "w", (cookie_io_functions_t){ .write = write_for_others });

	if (!stand_in)
		return NULL;
	/* With no buffer at all, fprintf() would put one of 8 KiB on the caller's stack. */
	setvbuf(stand_in, least_buffer, _IOLBF, sizeof(least_buffer));
	/* For a thread that asks for the descriptor, or locks one stream and unlocks the other. */
	stand_in->_fileno = STDERR_FILENO;
	stand_in->_lock = real->_lock;
	return stand_in;
}

/* Without that directory, a scan does not use libibverbs. */
static bool would_warn(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur <= LOW_MEMLOCK &&
	       geteuid() != 0 && fileno(stderr) == STDERR_FILENO &&
	       access(SYSFS_DEVICES, F_OK) == 0;
}

void quiet_start_verbs(void)
{
	static _Atomic bool started;

	if (started || !would_warn() || atomic_exchange(&started, true))
		return;

	FILE *real = stderr;
	FILE *stand_in = make_stand_in(real);

	if (!stand_in)
		return;
	silenced = pthread_self();
	stderr = stand_in;

	struct ibv_device **list = ibv_get_device_list(NULL);

	if (stderr == stand_in)
		stderr = real;
	silenced = (pthread_t){ 0 };
	fflush(stand_in);
	if (list)
		ibv_free_device_list(list);
}
