/* SPDX-License-Identifier: BSD-2-Clause */
/* Negotiation of rdma_cm's connection parameters, for the rest of librdmamap-ulp. */
#ifndef ULP_NEGOTIATE_H
#define ULP_NEGOTIATE_H

#include <rdmamap/conn.h>

#include "ulp/caller.h"

/* What negotiation needs to know about a device. */
struct negotiate_limits {
	int32_t transport;
	int32_t max_qp_rd_atom;
	int32_t max_qp_init_rd_atom;
};

/*
 * Asks the device for its limits. RoCE is reported as InfiniBand, since both use one connection
 * manager.
 */
int negotiate_query_limits(struct ibv_context *verbs, struct negotiate_limits *limits);

/* Returns 0 if @step can carry this private data. */
int negotiate_check_private_data(int32_t transport, int32_t step, const void *data, size_t length,
				 struct caller_why why);

/* Like rdmamap_negotiate(), with the device's limits in place of an answer. */
int negotiate_params(const struct negotiate_limits *limits, const struct rdma_conn_param *asked,
		     const struct rdmamap_wish *wish, size_t wish_size,
		     struct rdma_conn_param *agreed, struct caller_why why);

#endif
