/* SPDX-License-Identifier: BSD-2-Clause */
/* The search for faults: the failures that are still open, and the faults that explain the rest. */
#ifndef CTL_COMMANDS_COMPARE_BLAME_ANALYSIS_H
#define CTL_COMMANDS_COMPARE_BLAME_ANALYSIS_H

#include "ctl/commands/compare/mesh/mesh.h"

typedef ARRAY(struct mesh_path *) mesh_path_list;

enum fault_kind {
	/* Of no one thing. */
	FAULT_ALL_FAIL,
	FAULT_HOSTS_SPLIT,
	/* Of a rail. */
	FAULT_RAIL_DOWN,
	FAULT_RAIL_FAILS,
	FAULT_RAIL_NO_ROUTE,
	FAULT_RAIL_SPLIT,
	/* Of a host. */
	FAULT_NO_ADDRESS,
	FAULT_NO_SERVER,
	FAULT_SERVER_FAILED,
	FAULT_HOST_NO_ROUTE,
	FAULT_HOST_DOWN,
	FAULT_HOST_UNREACHABLE,
	FAULT_HOST_REACHES_NONE,
	/* Of an end. */
	FAULT_PORT_DOWN,
	FAULT_PORT_UNREACHABLE,
	FAULT_PORT_REACHES_NONE,
	FAULT_PORT_UNRELIABLE,
	/* Of no one thing. */
	FAULT_NO_ROUTE,
	FAULT_PAIR,
	FAULT_REST,
	FAULT_CROSS_RAIL,
};

struct blame_fault {
	enum fault_kind kind;
	size_t culprit;
	size_t identity;      /* the culprit; for an end, its port */
	size_t rail;	      /* of an end */
	bool is_only_partner; /* its partners were tried with nothing else */
	mesh_path_list paths;
};

/* A path under a candidate, which is the number of whatever the stage looks for. */
struct observation {
	size_t candidate;
	size_t partner;
	struct mesh_path *path; /* NULL for a port that is down and was not tried */
	bool partner_works;	/* with others */
};

struct analysis {
	struct mesh *mesh;
	mesh_path_list open;
	ARRAY(struct observation) observations;
	ARRAY(struct blame_fault) faults;
};

/* How far some paths extend. */
struct spread {
	size_t hosts;
	size_t host_pairs;
	size_t common_host; /* one that all of them have, or MESH_NONE */
	size_t common_end;
};

bool fault_is_of_rail(enum fault_kind kind);
bool fault_is_of_host(enum fault_kind kind);
bool fault_is_of_end(enum fault_kind kind);

void analysis_observe(struct analysis *analysis, struct observation observation);
/*
 * Gives @check the observations of each candidate, by partner. Then drops the observations, and
 * closes the paths that have been explained.
 */
void analysis_evaluate(struct analysis *analysis,
		       void (*check)(struct analysis *analysis, const struct observation *all,
				     size_t count));
/* The fault gets the paths of the observations, and explains those that failed. */
void analysis_add_fault(struct analysis *analysis, enum fault_kind kind, size_t culprit,
			const struct observation *all, size_t count);
void analysis_free(struct analysis *analysis);

/* Of all the observations, or of those whose partner works. */
size_t observations_count_partners(const struct observation *all, size_t count, bool working);
struct spread observations_spread(struct mesh *mesh, const struct observation *all, size_t count,
				  bool working);
struct spread paths_spread(struct mesh *mesh, const mesh_path_list *paths);

/* One number for two below @limit, in whichever order. */
size_t pair_number(size_t a, size_t b, size_t limit);

#endif
