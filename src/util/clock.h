/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the clocks. All times and durations are int64_t nanoseconds. */
#ifndef UTIL_CLOCK_H
#define UTIL_CLOCK_H

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline int64_t clock_read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* Returns a time up to one scheduler tick behind clock_now(), and never makes a system call. */
static inline int64_t clock_coarse(void)
{
	return clock_read(CLOCK_MONOTONIC_COARSE);
}

/* Returns the wall-clock time at which clock_now() was 0. It differs between time namespaces. */
static inline int64_t clock_origin(void)
{
	const int64_t now = clock_now();

	return clock_read(CLOCK_REALTIME) - now;
}

static inline struct timespec clock_timespec(int64_t time)
{
	return (struct timespec){ time / SECOND, time % SECOND };
}

static inline struct timeval clock_timeval(int64_t time)
{
	return (struct timeval){ time / SECOND, time % SECOND / MICROSECOND };
}

/* Returns the time left until @deadline, or 0. MAX() would read the clock twice. */
static inline int64_t clock_until(int64_t deadline)
{
	const int64_t left = deadline - clock_now();

	return left > 0 ? left : 0;
}

#endif
