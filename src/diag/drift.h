/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A GID index that has drifted. An address takes the lowest free entry, and a removed entry is not
 * free while anything refers to it. So an address that came back too soon lies above a hole. The
 * kernel does not say who refers to an entry, or whether anyone does.
 */
#ifndef DIAG_DRIFT_H
#define DIAG_DRIFT_H

#include "diag/trace.h"
#include "kernel/resources.h"

/* The lowest empty entry below @answer's, or -1. */
int32_t drift_find_hole(const struct host *host, const struct rdmamap_answer *answer);

typedef ARRAY(struct resource_owner) owner_list;

/* Fills an empty @owners with those who have a queue pair or an id on @answer's port. 0 or -ENOMEM.
 */
int drift_find_candidates(owner_list *owners, const resource_devices *devices,
			  const struct rdmamap_answer *answer);

/* Adds the step, unless nobody could hold the entry. @failure, unless NULL, is why none are known.
 */
void drift_trace(struct trace *trace, const struct rdmamap_answer *answer, int32_t hole,
		 const owner_list *candidates, const char *failure);

#endif
