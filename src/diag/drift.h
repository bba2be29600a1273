/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Explains a GID index that has drifted. A new address takes the lowest free entry, and a removed
 * entry is not free while anything refers to it. An address that comes back too soon therefore gets
 * a higher index, and leaves a hole. The kernel does not say who refers to an entry.
 */
#ifndef DIAG_DRIFT_H
#define DIAG_DRIFT_H

#include "diag/trace.h"
#include "kernel/resources.h"

/* Returns the lowest empty entry below that of @answer, or -1. */
int32_t drift_find_hole(const struct host *host, const struct rdmamap_answer *answer);

typedef ARRAY(struct resource_owner) owner_list;

/* Finds who has a queue pair or an rdma_cm id on the port of @answer. Returns 0 or -ENOMEM. */
int drift_find_candidates(owner_list *owners, const resource_devices *devices,
			  const struct rdmamap_answer *answer);

/* Adds a step if anyone could hold the entry. @failure, if set, is why the owners are unknown. */
void drift_trace(struct trace *trace, const struct rdmamap_answer *answer, int32_t hole,
		 const owner_list *candidates, const char *failure);

#endif
