/* SPDX-License-Identifier: BSD-2-Clause */
/* The report on a cluster, and its exit status. Both take what cluster_run() gave. */
#ifndef CTL_OUTPUT_CLUSTER_H
#define CTL_OUTPUT_CLUSTER_H

#include "cluster/cluster.h"
#include "ctl/output/findings.h"

/* The options of the commands that print this report. */
#define CLUSTER_OPTIONS                                                                        \
	OPTION("--subnet", "RANGE", "treat this routed range as one subnet", .repeats = true), \
		FINDINGS_IGNORE_OPTION(cluster_list_ids)

void cluster_list_ids(struct buffer *words);

/* Appends the report. It sets out->failed if memory ran out, here or in the engine. */
void cluster_write_report(struct buffer *out, const struct cluster_summary *summary,
			  const struct findings *findings, bool json);

/*
 * Returns STATUS_NO_ANSWER if there is an error or a warning, or else STATUS_UNPROVED if some path
 * is unproved, or else STATUS_OK.
 */
int cluster_status(const struct cluster_summary *summary, const struct findings *findings);

#endif
