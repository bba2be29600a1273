/* SPDX-License-Identifier: BSD-2-Clause */
/* Who has a port number that we cannot get. */
#ifndef LISTEND_HOLDERS_H
#define LISTEND_HOLDERS_H

#include "kernel/resources.h"
#include "listen/planner.h"

struct holder {
	struct resource_owner owner;
	struct plan_target where;
	int32_t doubt;	/* only those with the least are named */
	uint32_t uid;	/* of a TCP socket */
	uint64_t inode; /* of a TCP socket; 0 for an rdma_cm id */
};

typedef ARRAY(struct holder) holder_list;

/* Of one port number. All zeros is none. */
struct holders {
	holder_list list;
	int64_t next_read;
};

/* Call when a listen of @set has failed with @status. It asks the kernel at most once a second. */
void holders_update(struct holders *holders, const struct listen_set *set, int status);
void holders_free(struct holders *holders);

/* planner_advice(), or with the holder's name where that is the cause. It may be stored in @room.
 */
const char *holders_advice(const struct holders *holders, const struct listen_set *set,
			   const struct kernel_listen *listen, char room[PLANNER_ADVICE_SIZE]);

#endif
