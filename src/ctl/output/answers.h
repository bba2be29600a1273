/* SPDX-License-Identifier: BSD-2-Clause */
/* Answers as a table, as chosen fields or as JSON. */
#ifndef CTL_OUTPUT_ANSWERS_H
#define CTL_OUTPUT_ANSWERS_H

#include "ctl/common/command.h"
#include "ctl/output/table.h"

enum output_style {
	OUTPUT_SHOW,
	OUTPUT_LOOKUP,
	OUTPUT_ROUTE
};

/* Complains if -o names a field that there is not. Returns an exit status. */
int output_check_fields(const struct invocation *invocation, enum output_style style);

/* One line of the fields that -o names. @hop may be NULL. */
void output_fields(struct buffer *out, const char *names, const struct rdmamap_answer *answer,
		   const struct rdmamap_hop *hop);

/* These print in the chosen format, and return 1 with a message unless @why is empty. */
int output_answers(const struct invocation *invocation, enum output_style style,
		   const answer_list *answers, const struct rdmamap_why *why);
int output_routes(const struct invocation *invocation, const route_list *results,
		  const answer_list *left_out, const struct rdmamap_why *why);

#endif
