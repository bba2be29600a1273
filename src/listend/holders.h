/* SPDX-License-Identifier: BSD-2-Clause */
/* The programs that hold a port number on which rdma-listend cannot listen. */
#ifndef LISTEND_HOLDERS_H
#define LISTEND_HOLDERS_H

#include "kernel/resources.h"
#include "listen/planner.h"

struct holder {
	struct resource_owner owner;
	struct plan_target where;
	int32_t doubt;	/* an enum doubt; only the least doubtful holders are named */
	uint32_t uid;	/* of a TCP socket */
	uint64_t inode; /* of a TCP socket; 0 for an rdma_cm id */
};

typedef ARRAY(struct holder) holder_list;

/* The holders of one port number. Start with all zeros. */
struct holders {
	holder_list list;
	int64_t next_read;
};

/*
 * Call this when a listen of @set has failed with @status. It asks the kernel at most once a
 * second.
 */
void holders_update(struct holders *holders, const struct listen_set *set, int status);
void holders_free(struct holders *holders);

/*
 * Like planner_advice(), but names the holder if the port is taken. The text may be stored in
 * @room.
 */
const char *holders_advice(const struct holders *holders, const struct listen_set *set,
			   const struct kernel_listen *listen, char room[PLANNER_ADVICE_SIZE]);

#endif
