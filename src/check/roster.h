/* SPDX-License-Identifier: BSD-2-Clause */
/* The leader's list of the processes that have arrived: whom each probes, and who is missing. */
#ifndef CHECK_ROSTER_H
#define CHECK_ROSTER_H

#include "check/exchange.h"
#include "check/launcher.h"
#include "cluster/cluster.h"

/* The most nodes that one node probes, and is probed by. */
#define CHECK_PEERS 4

enum member_kind {
	MEMBER_NODE,   /* it has described its node, and probes from there */
	MEMBER_EXTRA,  /* it only waits for the verdict, because another process checks its node */
	MEMBER_FAILED, /* it could not describe its node */
};

struct member {
	char *id; /* in the exchange */
	enum member_kind kind;
	int64_t rank;		       /* or -1 */
	char node[NODE_NAME_SIZE];     /* the launcher's name for its node, or else the hostname */
	char hostname[NODE_NAME_SIZE]; /* as in its recording */
	bool pins_gid_index;
	struct json_object *doctor;
};

struct roster {
	hostlist ids;
	ARRAY(struct member) members;	    /* in the order of their ids */
	ARRAY(const struct member *) nodes; /* the members of the kind MEMBER_NODE */
	hostlist paths;			    /* of the files that the cluster refers to */
};

/* Appends the file with which @member arrives. @doctor is what doctor --json prints, or "". */
void roster_write_arrival(struct buffer *out, const struct member *member, const char *doctor);

/* These return as the functions of the exchange do. */

/* Waits for the job's processes, fills a zeroed @roster with them, and posts a plan for each. */
int roster_gather(struct roster *roster, struct exchange *exchange, const struct check_job *job,
		  int64_t patience);
/* Fills an empty @peers with the paths of the recordings that the plan of @id names. */
int roster_read_plan(const struct exchange *exchange, const char *id, hostlist *peers);

/* Adds the nodes' recordings and results, and all that is missing, to @cluster. */
int roster_fill_cluster(struct roster *roster, const struct exchange *exchange,
			const struct check_job *job, struct cluster *cluster);

void roster_free(struct roster *roster);

#endif
