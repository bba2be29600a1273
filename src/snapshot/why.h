/* SPDX-License-Identifier: BSD-2-Clause */
/* The reasons for "no active answer", and their messages. rdma-mapctl(8) lists them for users. */
#ifndef SNAPSHOT_WHY_H
#define SNAPSHOT_WHY_H

#include "snapshot/lookup.h"

/* Of an answer that is not active. */
#define REASON_BACKUP "backup-member"
#define REASON_PORT_DOWN "port-down"
#define REASON_NETDEV_DOWN "netdev-down"
#define REASON_NO_CARRIER "no-carrier"
#define REASON_IWARP_STACKED "iwarp-stacked"
#define REASON_BIND_REFUSED "bind-refused"
#define REASON_SHADOWED "shadowed"
#define REASON_NO_RDMA_CM "no-rdma-cm"
#define REASON_NO_PKEY "no-pkey"
#define REASON_GID_AMBIGUOUS "gid-ambiguous"
#define REASON_NO_ADDRESS "no-address"
/* Of a local address with no answer. */
#define REASON_NO_RDMA_DEVICE "no-rdma-device"
#define REASON_NO_GID "no-gid"
#define REASON_GID_TABLE_FULL "gid-table-full"
#define REASON_TENTATIVE "tentative"
#define REASON_DUPLICATE "duplicate-address"
#define REASON_LOOPBACK "loopback"
#define REASON_EXCLUDED "excluded"
/* Of a question. */
#define REASON_NOT_LOCAL "not-local"
#define REASON_NOT_FOUND "not-found"
#define REASON_NO_MATCH "no-match"
#define REASON_NO_ROUTE "no-route"
#define REASON_NO_SCOPE "no-scope"
#define REASON_SOURCE_ELSEWHERE "source-elsewhere"
#define REASON_TOO_FEW "too-few-ports"
#define REASON_NO_MAP "no-map"

void why_set(struct rdmamap_why *why, const char *reason, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Why @answer is not active. */
void why_of_answer(struct rdmamap_why *why, const struct rdmamap_answer *answer);

/* Why @lookup, which has no active answer, has none. */
void why_of_lookup(struct rdmamap_why *why, const struct snapshot *snapshot,
		   const struct lookup *lookup);

#endif
