/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/common/pace.h"

#include <linux/sock_diag.h>
#include <sys/param.h>

#include "ctl/commands/ping/common/sockets.h"

/*
 * Soft-RoCE breaks for good if a queue drops one of rdma_cm's packets, and netem's queue does not
 * show in a socket's memory. So its paths also keep below 8 Mbit/s and 2,000 packets a second.
 */
#define SOFT_ROCE_BYTE_TIME MICROSECOND
#define SOFT_ROCE_LEAST_SIZE 500
#define FIRST_LOOK (20 * MICROSECOND)
/* A packet can also be held for a neighbour that has stopped answering. */
#define LONGEST_DRAIN (250 * MILLISECOND)

static _Thread_local int64_t time_stopped;
static struct turn sending = { .lock = PTHREAD_MUTEX_INITIALIZER };

int64_t pace_now(void)
{
	return clock_now() - time_stopped;
}

int64_t pace_until(int64_t deadline)
{
	return clock_until(deadline + time_stopped);
}

void pace_pause(int64_t length)
{
	const int64_t start = clock_now();
	const struct timespec pause = clock_timespec(length);

	nanosleep(&pause, NULL);
	time_stopped += clock_now() - start;
}

void turn_begin(struct turn *turn)
{
	const int64_t start = clock_now();

	pthread_mutex_lock(&turn->lock);
	time_stopped += clock_now() - start;
	while (clock_now() < turn->next)
		pace_pause(clock_until(turn->next));
}

void turn_end(struct turn *turn, int64_t gap)
{
	turn->next = clock_now() + gap;
	pthread_mutex_unlock(&turn->lock);
}

void pace_begin_send(void)
{
	turn_begin(&sending);
}

void pace_end_send(const struct ping_path *path, int32_t size)
{
	turn_end(&sending, path->seen.is_soft_roce
				   ? MAX(size, SOFT_ROCE_LEAST_SIZE) * SOFT_ROCE_BYTE_TIME
				   : 0);
}

/* A packet is charged to its socket for as long as it is queued, on any netdev of the stack. */
void pace_drain(int fd)
{
	for (int64_t start = clock_now(), waited = 0;
	     waited < LONGEST_DRAIN && socket_count(fd, SK_MEMINFO_WMEM_ALLOC);
	     waited = clock_now() - start)
		pace_pause(FIRST_LOOK + waited / 4);
}
