/* SPDX-License-Identifier: BSD-2-Clause */
/* Describes RCCL, which is NCCL for AMD's GPUs. It has NCCL's variables, but its own files. */
#include "consumer/shared.h"

static void read_files(struct environment *environment, const struct job_start *start)
{
	nccl_read_files(environment, start, "rccl.conf");
}

/* Unless an rccl.conf sets something, the review of NCCL has already covered the same variables. */
static void review_files(struct review *review)
{
	if (review->environment->others.count)
		nccl_review(review);
}

const struct consumer consumer_rccl = {
	.name = "rccl",
	.title = "RCCL",
	.variables = &nccl_variables,
	.uses = IB_AND_ROCE | PORT_EFA,
	.shares_list = true,
	.read = read_files,
	.turned_off_by = nccl_turned_off_by,
	.excluded_by = libfabric_excluded_on_efa,
	.pick_gid = nccl_pick_gid,
	.plan = nccl_plan,
	.review = review_files,
};
