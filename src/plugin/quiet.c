/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libibverbs warns through stderr, of a low RLIMIT_MEMLOCK or a provider that does not load, and
 * has no switch for that. So a stream stands in for stderr that drops this thread's text, and
 * passes on that of the others. It does so for the first scan, and again as long as a scan had
 * something to say.
 */
#include "plugin/quiet.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Another thread may still hold the stand-in after the scan, so none of this is ever freed. */
static FILE *stand_in;
static char least_buffer[1];
static FILE *_Atomic behind_it;
static _Atomic pthread_t scanning_thread;
static _Atomic bool noisy = true;

static ssize_t write_for_others(void *cookie, const char *text, size_t length)
{
	(void)cookie;
	if (!pthread_equal(scanning_thread, pthread_self()))
		return (ssize_t)fwrite(text, 1, length, behind_it);
	noisy = true;
	return (ssize_t)length;
}

FILE *quiet_begin(void)
{
	FILE *real = stderr;

	if (real == stand_in || !atomic_exchange(&noisy, false))
		return NULL;
	if (!stand_in) {
		stand_in = fopencookie(NULL, "w",
				       (cookie_io_functions_t){ .write = write_for_others });
		if (!stand_in)
			return NULL;
		/* With no buffer at all, fprintf() would put one of 8 KiB on the caller's stack. */
		setvbuf(stand_in, least_buffer, _IOLBF, sizeof(least_buffer));
	}
	stand_in->_fileno = fileno(real);
	behind_it = real;
	scanning_thread = pthread_self();
	stderr = stand_in;
	return real;
}

void quiet_end(FILE *real)
{
	if (!real)
		return;
	if (stderr == stand_in)
		stderr = real;
	scanning_thread = (pthread_t){ 0 };
	fflush(stand_in);
}
