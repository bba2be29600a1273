/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Which entry of a GID table other programs take when they are given no index. They read the whole
 * table, so the entries of other netdevs and other namespaces compete.
 */
#ifndef DIAG_PREDICT_H
#define DIAG_PREDICT_H

#include "diag/consumer.h"
#include "util/range.h"

/* NULL for a hole. */
const struct host_gid *entry_at(const struct host_port *port, int32_t index);
bool range_holds(const struct range *range, const struct host_gid *entry);

/* NCCL from 2.21 and NVSHMEM, with their ADDR_FAMILY and ADDR_RANGE in @range. */
int32_t predict_nccl(const struct host_port *port, const struct range *range, int32_t gid_type);

/*
 * UCX, with the @count subnets of UCX_IB_ROCE_SUBNETS if there are any. Returns -1 if it gives the
 * port up, or if its releases differ.
 */
int32_t predict_ucx(const struct host_port *port, const struct range *subnets, size_t count);

/* The variable of our own environment that keeps @consumer off every port of @kind, or NULL. */
const char *predict_without_rdma(const struct consumer *consumer, enum port_kind kind);
/* Whether our own FI_PROVIDER leaves libfabric the core provider @name. */
bool predict_allows_provider(const char *name);
/* Whether Mooncake's newer engine is asked for, in which NCCL_IB_GID_INDEX beats MC_GID_INDEX. */
bool predict_mooncake_prefers_nccl(void);

#endif
