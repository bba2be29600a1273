/* SPDX-License-Identifier: BSD-2-Clause */
/* An RC queue pair and its scratch buffer, alone in their protection domain: one end of a test. */
#ifndef CTL_COMMANDS_PING_COMMON_QUEUE_PAIR_H
#define CTL_COMMANDS_PING_COMMON_QUEUE_PAIR_H

#include "kernel/ucma.h"
#include "util/error.h"

/* All zeros is a closed one. */
struct queue_pair {
	struct ibv_context *verbs;
	struct ibv_comp_channel *completions;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *scratch; /* SCRATCH_SIZE bytes, at first all zeros */
};

/* What takes the place of rdma_cm's choices. */
struct queue_pair_path {
	int32_t gid_index;   /* or -1 */
	int32_t gid_type;    /* without an index: this type's entry for rdma_cm's address; or 0 */
	int32_t path_mtu;    /* or 0 */
	int32_t ack_timeout; /* as in ibv_modify_qp(), or 0 */
};

/* On the device with this index. Close it either way. */
int queue_pair_open(struct queue_pair *pair, int32_t ibdev_index, struct error *error);
void queue_pair_close(struct queue_pair *pair);

/* Through each state up to @last, with the attributes of the connection @id. */
int queue_pair_ready(struct queue_pair *pair, int channel, uint32_t id, enum ibv_qp_state last,
		     const struct queue_pair_path *path, struct error *error);

/* How many this process may have at once, by its limit on locked memory: from 1 to @most. */
size_t queue_pair_allowance(size_t most);

#endif
