/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Chooses the rails of a job, or refuses, and gives each port of the host a role.
 *
 * Every command and library that speaks of rails calls this, so they all agree. Nothing in
 * src/rails/ does any I/O. docs/clusters.md states the rule for users.
 */
#ifndef RAILS_RAILS_H
#define RAILS_RAILS_H

#include "rails/words.h"

/* Asks for the host's own rails, with no particular consumer in mind. */
extern const struct rails_question rails_plain_question;

/*
 * Fills in @rails, which keeps pointers to @survey and @question. Returns 0, -ENOMEM, or -EINVAL
 * with rails->why set if a target or the place is malformed. A refusal returns 0 and sets
 * rails->reason. Call rails_free() in every case.
 */
int rails_choose(struct rails *rails, const struct survey *survey,
		 const struct rails_question *question);
/* True if the rails are RoCE ports on several subnets, and no route leads out of any of them. */
bool rails_are_unjoined(const struct rails *rails);
/* True if memory ran out during the choice, or while lines were added to it afterwards. */
bool rails_failed(const struct rails *rails);
void rails_free(struct rails *rails);

#endif
