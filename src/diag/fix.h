/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes the shell commands that fix an answer, or that show the cause if no command can fix it. */
#ifndef DIAG_FIX_H
#define DIAG_FIX_H

#include "map/stack.h"
#include "util/buffer.h"

/* These append one command on each line. A word in capitals is for the reader to fill in. */
void fix_answer(struct buffer *commands, const struct stack *stack,
		const struct rdmamap_answer *answer);

/* Adds an address to @link, or to its master if it is a member of a bond or bridge. */
void fix_missing_address(struct buffer *commands, const struct host *host,
			 const struct host_link *link);
/* Gives a macvlan to a namespace in which no netdev is stacked on an RDMA port. */
void fix_namespace(struct buffer *commands);

#endif
