/* SPDX-License-Identifier: BSD-2-Clause */
/* Why a lookup has no active answer. */
#ifndef SNAPSHOT_WHY_H
#define SNAPSHOT_WHY_H

#include "snapshot/lookup.h"
#include "snapshot/reason.h"

/* Why @lookup, which has no active answer, has none. */
void why_of_lookup(struct rdmamap_why *why, const struct snapshot *snapshot,
		   const struct lookup *lookup);

#endif
