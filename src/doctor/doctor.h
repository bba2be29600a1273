/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The engine behind rdma-mapctl doctor, which finds what is set up wrongly on one host. It never
 * asks the kernel, so it can judge a recording as well as a live host. A job's settings are not
 * part of a recording: the consumers review the variables that are passed in, and read their own
 * files, such as nccl.conf, on the machine where this runs. Without variables, no
 * consumer is reviewed and no file is read.
 */
#ifndef DOCTOR_DOCTOR_H
#define DOCTOR_DOCTOR_H

#include "diag/finding.h"
#include "rails/port.h"
#include "util/error.h"

struct doctor_input {
	const struct survey *survey; /* the host, its map and its ports */
	char *const *variables; /* the job's environment, as in environ; NULL if it is unknown */
	const char *unused_exclusions; /* from host_list_unused_exclusions(), or NULL */
	int32_t expected_rails; /* 0 to use the number in the host's [rails], if there is one */
	bool is_here;		/* we run on this host, so our consumers' files apply to it */
};

struct doctor_result {
	struct findings findings;
	finding_id_list skipped; /* the ids that could not be checked fully, for lack of data */
	ARRAY(struct buffer) lost_rails; /* their names, whichever findings are ignored */
	struct rdmamap_why why;		 /* set if the rails could not be chosen */
	struct error bad_file;		 /* set if a consumer's file was refused */
};

/* The id of every finding, in the order of the checks, up to a NULL. */
extern const char *const doctor_ids[];

/*
 * Runs every check. @result must be all zeros, except that findings.ignored and findings.strict may
 * be set. Returns 0; -EFBIG with result->bad_file; -ENOMEM; or another failure of rails_choose(),
 * with result->why. Free the result either way.
 */
int doctor_run(struct doctor_result *result, const struct doctor_input *input);
void doctor_result_free(struct doctor_result *result);

#endif
