/* SPDX-License-Identifier: BSD-2-Clause */
/* The steps from an address down to its port and GID, and the commands that fix a broken one. */
#ifndef DIAG_TRACE_H
#define DIAG_TRACE_H

#include "map/stack.h"
#include "util/buffer.h"

struct trace_step {
	const char *kind; /* "address", "netdev", "port" and so on */
	char name[RDMAMAP_DEVICE_SIZE + 16];
	struct buffer text;
	bool ok;
};

/* All zeros is the empty trace. */
struct trace {
	ARRAY(struct trace_step) steps;
	struct buffer commands;	 /* one a line, in the order to run them */
	struct trace_step spare; /* is filled in vain when memory has run out */
	bool failed;		 /* memory ran out */
};

/* Follows @answer, which may lack a port, through the host of @stack. */
void trace_answer(struct trace *trace, const struct stack *stack,
		  const struct rdmamap_answer *answer);
/* Adds a step, and returns its text for the caller to fill. */
struct buffer *trace_add(struct trace *trace, const char *kind, const char *name, bool ok);
void trace_add_excluded(struct trace *trace);
bool trace_failed(const struct trace *trace);
void trace_free(struct trace *trace);

#endif
