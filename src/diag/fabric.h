/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The compute fabric: which of a host's ports a job should use when nobody has said. A fabric is
 * the rails of one transport and rate, and of one subnet and partition or one address family.
 */
#ifndef DIAG_FABRIC_H
#define DIAG_FABRIC_H

#include "diag/rails.h"
#include "snapshot/lookup.h"
#include "snapshot/reason.h"

/* Filters, whose context is another rail: of its fabric; of its transport, family and GID type. */
bool rail_is_on_fabric(const struct rail *rail, const void *other);
bool rail_speaks_like(const struct rail *rail, const void *other);
/* Whether no rail before it passes @filter with it. */
bool rail_is_first(const rail_list *rails, const struct rail *rail, rail_filter filter);

/*
 * Every port of @map, with the best answer of @wanted that a job can use, or else its best of all.
 * Fails as rails_add() does.
 */
int fabric_collect(rail_list *rails, const struct host *host, const struct snapshot *map,
		   const struct lookup *wanted);

/*
 * The steps of the choice, in order. Each says in @left_out, which may be NULL, what it took out.
 * The first returns why no rail remains, or REASON_NONE.
 */
enum reason fabric_keep_usable(rail_list *rails, const struct consumer_list *users,
			       struct buffer *left_out);
/* The largest fabric, less its front-end ports. Returns how many remain: more than one on a tie. */
size_t fabric_keep_compute(rail_list *rails, const struct host *host, const struct snapshot *map,
			   const struct lookup *wanted, struct buffer *left_out);

/* Appends "InfiniBand at 400 Gb/s, subnet fe80::, partition 0x7fff" or the like. */
void fabric_describe(struct buffer *out, const struct rail *rail);
/* Appends shell words, each after a space, that ask for the rails that pass @filter with @like. */
void fabric_write_targets(struct buffer *out, const rail_list *rails, rail_filter filter,
			  const struct rail *like);

#endif
