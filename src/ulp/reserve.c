/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps an open rdma_cm channel ready for a worker's next request. */
#include "ulp/reserve.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

#include "kernel/ucma.h"
#include "util/fd.h"

struct spare {
	int32_t channel;
	uint32_t forks; /* the value of the counter below when the channel was opened */
};

struct reserve {
	_Atomic struct spare spare;
	atomic_uint users;
};

static const struct spare no_spare = { .channel = -1 };
static atomic_uint forks;

static void count_fork(void)
{
	forks++;
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, count_fork, count_fork);
}

struct reserve *reserve_open(void)
{
	struct reserve *reserve = malloc(sizeof(*reserve));

	if (reserve) {
		atomic_init(&reserve->spare, no_spare);
		atomic_init(&reserve->users, 1);
	}
	return reserve;
}

struct reserve *reserve_share(struct reserve *reserve)
{
	reserve->users++;
	return reserve;
}

void reserve_close(struct reserve *reserve)
{
	if (!reserve || --reserve->users)
		return;
	fd_close(reserve_take(reserve));
	free(reserve);
}

void reserve_fill(struct reserve *reserve)
{
	struct spare spare = reserve->spare;

	if (spare.channel >= 0)
		return;
	spare.forks = forks;
	spare.channel = ucma_open();
	spare = atomic_exchange(&reserve->spare, spare);
	fd_close(spare.channel);
}

int reserve_take(struct reserve *reserve)
{
	const struct spare spare = atomic_exchange(&reserve->spare, no_spare);

	if (spare.forks == forks)
		return spare.channel;
	/* Another process has this channel too, and would keep a connection in it after we end. */
	fd_close(spare.channel);
	return -1;
}
