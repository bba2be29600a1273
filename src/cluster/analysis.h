/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The search for the faults behind the failed paths of a mesh. A failed path is open until a fault
 * explains it. The search runs in stages, and each stage looks for one kind of culprit:
 *
 * 1. It files open paths under each candidate that they could be blamed on: analysis_observe().
 * 2. It judges each candidate by those paths: analysis_evaluate().
 * 3. It adds a fault for each candidate that is to blame, which closes its paths.
 */
#ifndef CLUSTER_ANALYSIS_H
#define CLUSTER_ANALYSIS_H

#include "cluster/mesh.h"

/* This many hosts or ports that fail alike suggest a fault that they share. */
#define SHARED_FAULT 3

typedef ARRAY(struct mesh_path *) mesh_path_list;

/* The functions fault_is_of_rail() and so on depend on this order. */
enum fault_kind {
	/* There is no single culprit. */
	FAULT_ALL_FAIL,
	FAULT_HOSTS_SPLIT,
	/* The culprit is a rail. */
	FAULT_RAIL_DOWN,
	FAULT_RAIL_FAILS,
	FAULT_RAIL_NO_ROUTE,
	FAULT_RAIL_SPLIT,
	/* The culprit is a host. */
	FAULT_NO_ADDRESS,
	FAULT_NO_SERVER,
	FAULT_SERVER_FAILED,
	FAULT_HOST_NO_ROUTE,
	FAULT_HOST_DOWN,
	FAULT_HOST_UNREACHABLE,
	FAULT_HOST_REACHES_NONE,
	/* The culprit is an end. */
	FAULT_PORT_DOWN,
	FAULT_WRONG_PORT,
	FAULT_PORT_UNREACHABLE,
	FAULT_PORT_REACHES_NONE,
	FAULT_PORT_UNRELIABLE,
	/* There is no single culprit. */
	FAULT_NO_ROUTE,
	FAULT_PAIR,
	FAULT_REST,
	FAULT_CROSS_RAIL,
};

struct blame_fault {
	enum fault_kind kind;
	size_t culprit;	      /* the index of a rail, host or end; a pair_number(); or MESH_NONE */
	size_t identity;      /* equals the culprit, except that all ends of one port share it */
	size_t rail;	      /* the rail of an end, or else MESH_NONE */
	bool is_only_partner; /* the culprit's partners were tried with nothing else */
	mesh_path_list paths;

	/* analysis_report() sets these two. */
	const char *cut_off_by; /* the cause if the culprit may be behind a bad switch, or "" */
	const char *twin;	/* the host of the only other such culprit, or NULL */
};

/* A path, filed under a candidate. */
struct observation {
	size_t candidate;	/* the number of whatever the stage looks for, such as a host */
	size_t partner;		/* what is at the other end of the path */
	struct mesh_path *path; /* NULL for a port that is down and was not tried */
	bool partner_works;	/* the partner has working paths to others */
};

struct analysis {
	struct mesh *mesh;
	mesh_path_list open;
	ARRAY(struct observation) observations;
	ARRAY(struct blame_fault) faults;
	mesh_path_list dropped; /* the paths that are blamed on the routers */
	size_t unanswered;	/* the number of other failed paths that their fault explains */
};

/* How widely a set of paths is spread over the cluster. */
struct spread {
	size_t hosts;
	size_t host_pairs;
	size_t common_host; /* a host that every path starts or finishes at, or MESH_NONE */
	size_t common_end;  /* an end that every path starts or finishes at, or MESH_NONE */
};

/* analysis.c */

bool fault_is_of_rail(enum fault_kind kind);
bool fault_is_of_host(enum fault_kind kind);
bool fault_is_of_end(enum fault_kind kind);

void analysis_observe(struct analysis *analysis, struct observation observation);
/* Drops all observations, and closes the paths that have been explained. */
void analysis_finish_round(struct analysis *analysis);
/* Calls @check with the observations of each candidate, sorted by partner, and ends the round. */
void analysis_evaluate(struct analysis *analysis,
		       void (*check)(struct analysis *analysis, const struct observation *all,
				     size_t count));
/* Works like analysis_evaluate(), but makes every candidate the culprit of a fault of @kind. */
void analysis_blame_each(struct analysis *analysis, enum fault_kind kind);
/* Adds a fault with the paths of the observations, and marks the failed ones as explained. */
void analysis_add_fault(struct analysis *analysis, enum fault_kind kind, size_t culprit,
			const struct observation *all, size_t count);
void analysis_free(struct analysis *analysis);

/* With @working, these two use only the observations whose partner works. */
size_t observations_count_partners(const struct observation *all, size_t count, bool working);
struct spread observations_spread(struct mesh *mesh, const struct observation *all, size_t count,
				  bool working);
struct spread paths_spread(struct mesh *mesh, const mesh_path_list *paths);

/* Packs two numbers below @limit into one. Their order does not matter. */
size_t pair_number(size_t a, size_t b, size_t limit);

/* infer.c: the stages that infer a culprit from the pattern of failures. */

/* Finds rails that are not joined, and takes the paths between them out of all counts. */
void infer_unjoined_rails(struct analysis *analysis);
/* Finds rails on which no path works. */
void infer_dead_rails(struct analysis *analysis);
/* Finds groups of hosts that work among themselves, but not with each other. */
void infer_splits(struct analysis *analysis);
/* Measures the background loss, which the stages below need in order to rule out chance. */
void infer_background_loss(struct analysis *analysis);
/* Finds hosts, and then ports, where every path fails in at least one direction. */
void infer_dead_ends(struct analysis *analysis);
/* Finds a host or port whose partners have no other partner, like a server that clients ping. */
void infer_hubs(struct analysis *analysis);
/* Finds ports whose paths fail much more often than those of others. */
void infer_unreliable_ports(struct analysis *analysis);

/* routers.c */

/* The stage that takes the paths on which the fabric drops some flows, or a traffic class. */
void routers_blame(struct analysis *analysis);
/*
 * The stage that takes the paths that routers refuse, and those that a fault of the fabric leaves
 * unanswered. It follows infer_unjoined_rails(), because routers may be meant to keep rails apart.
 */
void routers_blame_rest(struct analysis *analysis);
void routers_report(struct analysis *analysis, struct findings *findings);

/* members.c */

/* Adds the hosts and ports that @fault is about. */
void members_add(struct grouping *grouping, struct mesh *mesh, const struct blame_fault *fault);

/* report.c */

/* Adds to @finding what ping said about @paths: their causes and class, and an example. */
void report_causes(struct finding *finding, struct mesh *mesh, const mesh_path_list *paths);
/* Writes the end that all paths of @spread share, or else their common host. */
void report_common(struct buffer *out, const struct mesh *mesh, const struct spread *spread);
/* Turns the faults into findings. It reorders the faults. */
void analysis_report(struct analysis *analysis, struct findings *findings);

#endif
