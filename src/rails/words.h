/* SPDX-License-Identifier: BSD-2-Clause */
/* A choice of rails in words: what was left out, what is lost, and which commands would work. */
#ifndef RAILS_WORDS_H
#define RAILS_WORDS_H

#include "rails/model.h"

/* Whether two ports that have answers belong in one group. */
typedef bool (*port_grouping)(const struct rail_port *a, const struct rail_port *b);

/* Only the first refusal counts. Returns whether it is this one. */
bool rails_refuse(struct rails *rails, enum reason reason, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

size_t ports_count_role(const port_list *ports, enum port_role role);
/* Appends "mlx5_0:1, mlx5_1:1 and 6 more". */
void ports_name_role(struct buffer *out, const port_list *ports, enum port_role role);

/* Appends the lost rails, each with its fault, and the declared ones that are missing. */
void rails_name_lost(struct buffer *out, const struct rails *rails);
/* Adds a line to rails->left_out for each cause that keeps a port from the job. */
void rails_tell_left_out(struct rails *rails);

/* Appends @target to a command of rdma-mapctl, as one more word. */
void rails_add_target(struct buffer *command, const char *target);
/* Adds the question's own command to rails->choices, after @prefix and with @options added. */
void rails_offer(struct rails *rails, const char *prefix, const char *options);
/*
 * Adds a command for each group that @together makes of @ports, which all have answers. Unless
 * @groups is NULL, it gets a description of those.
 */
void rails_offer_groups(struct rails *rails, const port_list *ports, port_grouping together,
			struct buffer *groups);

#endif
