/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Puts a choice of rails into words: the skipped ports, the lost rails, and commands that would
 * work.
 */
#ifndef RAILS_WORDS_H
#define RAILS_WORDS_H

#include "rails/model.h"

/* Returns true if two ports, which both have an answer, belong in one group. */
typedef bool (*port_grouping)(const struct rail_port *a, const struct rail_port *b);

/* Records a refusal and returns true. If there is one already, it keeps that and returns false. */
bool rails_refuse(struct rails *rails, enum reason reason, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

size_t ports_count_role(const port_list *ports, enum port_role role);
/* Appends the names of the ports that have @role, such as "mlx5_0:1, mlx5_1:1 and 6 more". */
void ports_name_role(struct buffer *out, const port_list *ports, enum port_role role);

/* Appends the lost rails with their faults, and then the declared rails that are missing. */
void rails_name_lost(struct buffer *out, const struct rails *rails);
/* Adds a line to rails->left_out for each cause that keeps a port from the job. */
void rails_tell_left_out(struct rails *rails);

/* Appends @target to an rdma-mapctl command line, as one shell word. */
void rails_add_target(struct buffer *command, const char *target);
/* Adds the user's own command to rails->choices, with @prefix before it and @options added. */
void rails_offer(struct rails *rails, const char *prefix, const char *options);
/*
 * Splits @ports, which all have answers, into groups by @together, and offers a command for each
 * group. If @groups is not NULL, a description of the groups is appended to it.
 */
void rails_offer_groups(struct rails *rails, const port_list *ports, port_grouping together,
			struct buffer *groups);

#endif
