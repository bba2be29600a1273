/* SPDX-License-Identifier: BSD-2-Clause */
/* The part of a node that a job will use. Only a fault in that part may stop the job. */
#ifndef CHECK_SCOPE_H
#define CHECK_SCOPE_H

#include "doctor/doctor.h"
#include "rails/rails.h"

struct check_scope {
	struct rails rails;
	struct buffer other_ports; /* a line for each device list that selects none of the rails */
	bool pins_gid_index;	   /* the job's settings have a GID index */
};

/*
 * Fills in a zeroed @scope, which must be freed in any case, and runs doctor on the job's part of
 * the node. Returns as doctor_run() does.
 */
int check_scope_examine(struct check_scope *scope, struct doctor_result *result,
			const struct doctor_input *input);
void check_scope_free(struct check_scope *scope);

#endif
