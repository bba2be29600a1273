/* SPDX-License-Identifier: BSD-2-Clause */
/* The commands that fix an answer, or that show the cause where only hands can fix it. */
#ifndef DIAG_FIX_H
#define DIAG_FIX_H

#include "map/stack.h"
#include "util/buffer.h"

/* Appends them one a line. A word in capitals is for the reader to fill in. */
void fix_answer(struct buffer *commands, const struct stack *stack,
		const struct rdmamap_answer *answer);

void fix_missing_address(struct buffer *commands, const struct host *host,
			 const struct host_link *link);
/* For a namespace in which no netdev is stacked on an RDMA port. */
void fix_namespace(struct buffer *commands);

#endif
