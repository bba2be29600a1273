/* SPDX-License-Identifier: BSD-2-Clause */
/* The columns of show, lookup and route, and the output around their rows. */
#ifndef CTL_OUTPUT_ANSWERS_H
#define CTL_OUTPUT_ANSWERS_H

#include "ctl/common/command.h"
#include "ctl/output/writer.h"
#include "rails/near.h"

struct output_route {
	struct route_result result; /* its answer is cleared if the peer has none */
	struct list_member peer;    /* its address */
};

struct output_port {
	struct rdmamap_answer best;
	gpu_numbers gpus; /* the closest */
	const char *role;
};

/* The rows of these two are struct rdmamap_answer. */
extern const struct description show_columns;
extern const struct description lookup_columns;
/* The rows are struct output_port. */
extern const struct description brief_columns;
/* The rows are struct output_route. */
extern const struct description route_columns;

/*
 * Prints @rows in the format that was asked for. @left_out lists the rails that have no route, and
 * may be NULL. If @why is set, this reports it and returns 1.
 */
int output_answers(const struct invocation *invocation, const struct rows *rows,
		   const answer_list *left_out, const struct rdmamap_why *why);

#endif
