/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps an open rdma_cm channel ready for a worker's next request. */
#include "ulp/reserve.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "kernel/ucma.h"
#include "util/fd.h"

struct reserve {
	atomic_int channel;
	atomic_uint users;
};

struct reserve *reserve_open(void)
{
	struct reserve *reserve = malloc(sizeof(*reserve));

	if (reserve) {
		atomic_init(&reserve->channel, -1);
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
	fd_close(reserve->channel);
	free(reserve);
}

void reserve_fill(struct reserve *reserve)
{
	if (reserve->channel < 0)
		fd_close(atomic_exchange(&reserve->channel, ucma_open()));
}

int reserve_take(struct reserve *reserve)
{
	return atomic_exchange(&reserve->channel, -1);
}
