/* SPDX-License-Identifier: BSD-2-Clause */
/* What listen_client and listen_server tell each other in private data, and their common verbs. */
#ifndef TESTS_TOOLS_LISTEN_TEST_H
#define TESTS_TOOLS_LISTEN_TEST_H

#include <rdmamap/listen.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/clock.h"

#define MESSAGE_SIZE 16
#define READS 8
#define READ_SIZE 512

#define MUST(condition)                                                 \
	do {                                                            \
		if (!(condition)) {                                     \
			fprintf(stderr, "%s:%d: ", __FILE__, __LINE__); \
			perror(#condition);                             \
			exit(1);                                        \
		}                                                       \
	} while (0)

enum action {
	ACTION_HOLD,	    /* accept, and wait for the end */
	ACTION_READ,	    /* accept; at the first message READ, and answer with the count */
	ACTION_REJECT,	    /* with the private data "busy" */
	ACTION_TOO_LONG,    /* try too much private data, then accept with the most there may be */
	ACTION_DISCONNECT,  /* accept, and disconnect at once */
	ACTION_FEW_RETRIES, /* the client wishes for 5 and 3, the server for 2; no flow control */
};

struct greeting {
	uint64_t address; /* of memory to READ */
	uint32_t key;
	uint32_t action;
	uint32_t responder_resources; /* what the server is to wish, or what it agreed */
	uint32_t initiator_depth;
};

struct endpoint {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct {
		uint8_t sent[MESSAGE_SIZE];
		uint8_t received[MESSAGE_SIZE];
		uint8_t exposed[READS][READ_SIZE];
		uint8_t fetched[READS][READ_SIZE];
	} memory;
};

/* Makes everything but the queue pair, and returns the attributes for creating that. */
static inline struct ibv_qp_init_attr endpoint_prepare(struct endpoint *end, struct ibv_pd *pd)
{
	for (int i = 0; i < READS; i++)
		memset(end->memory.exposed[i], 'a' + i, READ_SIZE);
	end->cq = ibv_create_cq(pd->context, 4 * READS, NULL, NULL, 0);
	/* On iWARP the memory that a READ fills must allow remote writes. */
	end->mr = ibv_reg_mr(pd, &end->memory, sizeof(end->memory),
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
				     IBV_ACCESS_REMOTE_WRITE);
	MUST(end->cq && end->mr);
	return (struct ibv_qp_init_attr){ .send_cq = end->cq,
					  .recv_cq = end->cq,
					  .cap = { 2 * READS, 2, 1, 1, 0 },
					  .qp_type = IBV_QPT_RC };
}

/* Call this after the queue pair has been destroyed. */
static inline void endpoint_free(struct endpoint *end)
{
	MUST(!ibv_destroy_cq(end->cq) && !ibv_dereg_mr(end->mr));
}

static inline bool endpoint_post_receive(struct endpoint *end)
{
	struct ibv_sge part = { (uintptr_t)end->memory.received, MESSAGE_SIZE, end->mr->lkey };
	struct ibv_recv_wr work = { .sg_list = &part, .num_sge = 1 }, *bad;

	return !ibv_post_recv(end->qp, &work, &bad);
}

static inline bool endpoint_send(struct endpoint *end)
{
	struct ibv_sge part = { (uintptr_t)end->memory.sent, MESSAGE_SIZE, end->mr->lkey };
	struct ibv_send_wr work = { .sg_list = &part,
				    .num_sge = 1,
				    .opcode = IBV_WR_SEND,
				    .send_flags = IBV_SEND_SIGNALED },
			   *bad;

	return !ibv_post_send(end->qp, &work, &bad);
}

/* Waits for a successful completion of this kind, and drops those of sends. */
static inline bool endpoint_await(struct endpoint *end, enum ibv_wc_opcode opcode)
{
	const int64_t deadline = clock_now() + 15 * SECOND;
	struct ibv_wc done;

	while (clock_now() < deadline) {
		if (ibv_poll_cq(end->cq, 1, &done) < 1)
			usleep(200);
		else if (done.status != IBV_WC_SUCCESS || done.opcode != IBV_WC_SEND)
			return done.status == IBV_WC_SUCCESS && done.opcode == opcode;
	}
	return false;
}

/* Posts READS at once, and returns how many brought the right bytes. */
static inline int endpoint_read(struct endpoint *end, const struct greeting *peer)
{
	int right = 0;

	for (uint64_t i = 0; i < READS; i++) {
		struct ibv_sge part = { (uintptr_t)end->memory.fetched[i], READ_SIZE,
					end->mr->lkey };
		struct ibv_send_wr work = { .sg_list = &part,
					    .num_sge = 1,
					    .opcode = IBV_WR_RDMA_READ,
					    .send_flags = IBV_SEND_SIGNALED,
					    .wr.rdma = { peer->address + i * READ_SIZE,
							 peer->key } },
				   *bad;

		MUST(!ibv_post_send(end->qp, &work, &bad));
	}
	for (int i = 0; i < READS && endpoint_await(end, IBV_WC_RDMA_READ); i++)
		right += !memcmp(end->memory.fetched[i], end->memory.exposed[i], READ_SIZE);
	return right;
}

/* Prints " qp=RESPONDER,INITIATOR retries=PLAIN,RNR". */
static inline void endpoint_print(const struct endpoint *end)
{
	struct ibv_qp_init_attr made;
	struct ibv_qp_attr now;

	MUST(!ibv_query_qp(end->qp, &now,
			   IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_RETRY_CNT |
				   IBV_QP_RNR_RETRY,
			   &made));
	printf(" qp=%u,%u retries=%u,%u", now.max_dest_rd_atomic, now.max_rd_atomic, now.retry_cnt,
	       now.rnr_retry);
}

#endif
