/* SPDX-License-Identifier: BSD-2-Clause */
/* A connect request that a worker has adopted, and the connection that comes of it. */
#ifndef ULP_CONN_H
#define ULP_CONN_H

#include "kernel/ucma.h"
#include "ulp/negotiate.h"

struct rdmamap_conn {
	int channel; /* holds this id alone */
	uint32_t id;
	bool pending; /* neither accepted nor rejected */
	struct ibv_context *verbs;
	struct negotiate_limits limits;
	struct rdma_conn_param asked;
	uint8_t private_data[256];
};

/*
 * Takes the request @id out of @carrier. If that fails, the request has not been touched; -EAGAIN
 * means that it was not there any more.
 */
int conn_adopt(struct rdmamap_conn **conn, int carrier, uint32_t id,
	       const struct ucma_params *asked, struct ibv_context *verbs,
	       const struct negotiate_limits *limits);

#endif
