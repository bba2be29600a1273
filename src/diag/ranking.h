/* SPDX-License-Identifier: BSD-2-Clause */
/* The rule of map/rank.c that put one answer before another, in words. */
#ifndef DIAG_RANKING_H
#define DIAG_RANKING_H

#include "map/stack.h"
#include "util/buffer.h"

/* For a @stack from stack_of_map(). Returns the rule's name.
 * @by_address: the question was an address, so no alias ranks lower. */
const char *rank_explain(struct buffer *text, const struct stack *stack,
			 const struct rdmamap_answer *best, const struct rdmamap_answer *other,
			 bool by_address);

#endif
