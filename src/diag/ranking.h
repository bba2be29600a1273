/* SPDX-License-Identifier: BSD-2-Clause */
/* Names the rule of map/rank.c that put one answer before another. */
#ifndef DIAG_RANKING_H
#define DIAG_RANKING_H

#include "map/stack.h"
#include "util/buffer.h"

/*
 * Appends why @best comes before @other, and returns the name of the rule. @stack must come from
 * stack_of_map(). @by_address is true if the question was an address, where an alias ranks equal.
 */
const char *rank_explain(struct buffer *text, const struct stack *stack,
			 const struct rdmamap_answer *best, const struct rdmamap_answer *other,
			 bool by_address);

#endif
