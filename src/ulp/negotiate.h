/* SPDX-License-Identifier: BSD-2-Clause */
/* The rule for connection parameters. */
#ifndef ULP_NEGOTIATE_H
#define ULP_NEGOTIATE_H

#include <rdmamap/conn.h>

#include "ulp/caller.h"

/* What the rule needs to know of a device. */
struct negotiate_limits {
	int32_t transport;
	int32_t max_qp_rd_atom;
	int32_t max_qp_init_rd_atom;
};

/* Asks the device. RoCE is reported as InfiniBand, whose connection manager it shares. */
int negotiate_query_limits(struct ibv_context *verbs, struct negotiate_limits *limits);

/* Returns 0 if @step can carry this private data. */
int negotiate_check_private_data(int32_t transport, int32_t step, const void *data, size_t length,
				 struct caller_why why);

/* As rdmamap_negotiate(). */
int negotiate_params(const struct negotiate_limits *limits, const struct rdma_conn_param *asked,
		     const struct rdmamap_wish *wish, size_t wish_size,
		     struct rdma_conn_param *agreed, struct caller_why why);

#endif
