/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether an rdma_cm id is still where its address is. The kernel never moves one. */
#ifndef DIAG_VERDICT_H
#define DIAG_VERDICT_H

#include "host/host.h"
#include "kernel/resources.h"
#include "snapshot/lookup.h"
#include "util/buffer.h"

enum id_problem {
	PROBLEM_NONE,
	PROBLEM_STRANDED,      /* a listen, whose address is active on another device alone */
	PROBLEM_ADDRESS_MOVED, /* the same for a connection */
	PROBLEM_ADDRESS_GONE,
	PROBLEM_PATH_DOWN, /* the address is still there, but not active on any device */
};

/* Why the map says nothing about an id. */
enum id_unchecked {
	UNCHECKED_NOT,
	UNCHECKED_OTHER_NETNS,
	UNCHECKED_UNKNOWN_NETNS,
	UNCHECKED_LEFT_OUT, /* the map has no word on its device or its address */
};

/* All zeros: nothing is wrong. */
struct verdict {
	enum id_problem problem;
	enum id_unchecked unchecked;
	/* The address's active answer elsewhere, or its own that is down. May be NULL. */
	const struct rdmamap_answer *answer;
};

/* @device is the index of the id's. */
struct verdict verdict_of_id(const struct resource *id, int32_t device, const struct host *host,
			     const struct snapshot *map);

/* Empty for PROBLEM_NONE. */
const char *verdict_problem_name(enum id_problem problem);
/* Adds a sentence on the problem, or on why there is no verdict; nothing if all is well. */
void verdict_explain(struct buffer *text, const struct verdict *verdict, const struct resource *id);

#endif
