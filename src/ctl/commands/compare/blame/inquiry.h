/* SPDX-License-Identifier: BSD-2-Clause */
/* The search for culprits: the failures that are still open, and the verdicts on the others. */
#ifndef CTL_COMMANDS_COMPARE_BLAME_INQUIRY_H
#define CTL_COMMANDS_COMPARE_BLAME_INQUIRY_H

#include "ctl/commands/compare/mesh/mesh.h"

typedef ARRAY(struct mesh_path *) mesh_path_list;

enum verdict_kind {
	/* Of no one thing. */
	VERDICT_ALL_FAIL,
	VERDICT_HOSTS_SPLIT,
	/* Of a rail. */
	VERDICT_RAIL_DOWN,
	VERDICT_RAIL_FAILS,
	VERDICT_RAIL_SPLIT,
	/* Of a host. */
	VERDICT_HOST_DOWN,
	VERDICT_HOST_UNREACHABLE,
	VERDICT_HOST_REACHES_NONE,
	/* Of an end. */
	VERDICT_PORT_DOWN,
	VERDICT_PORT_UNREACHABLE,
	VERDICT_PORT_REACHES_NONE,
	VERDICT_PORT_UNRELIABLE,
	/* Of no one thing. */
	VERDICT_NO_ROUTE,
	VERDICT_PAIR,
	VERDICT_REST,
	VERDICT_CROSS_RAIL,
};

struct blame_verdict {
	enum verdict_kind kind;
	size_t culprit;
	size_t identity;  /* the culprit; for an end, its port */
	size_t rail;	  /* of an end */
	bool is_unproven; /* its partners were tried with nothing else */
	mesh_path_list paths;
};

/* A path that is held against a suspect, which is a number of whatever the stage looks for. */
struct charge {
	size_t suspect;
	size_t partner;
	struct mesh_path *path; /* NULL for a port that is down and was not tried */
	bool is_firm;		/* the partner is known to work */
};

struct inquiry {
	struct mesh *mesh;
	mesh_path_list open;
	ARRAY(struct charge) charges;
	ARRAY(struct blame_verdict) verdicts;
};

/* How far some paths extend. */
struct spread {
	size_t hosts;
	size_t host_pairs;
	size_t common_host; /* one that all of them have, or MESH_NONE */
	size_t common_end;
};

bool verdict_is_of_rail(enum verdict_kind kind);
bool verdict_is_of_host(enum verdict_kind kind);
bool verdict_is_of_end(enum verdict_kind kind);

void inquiry_charge(struct inquiry *inquiry, struct charge charge);
/*
 * Gives @judge the charges against each suspect, by partner. Then drops the charges, and closes
 * the paths that have been explained.
 */
void inquiry_judge(struct inquiry *inquiry,
		   void (*judge)(struct inquiry *inquiry, const struct charge *all, size_t count));
/* Explains the failing paths among the charges. */
void inquiry_convict(struct inquiry *inquiry, enum verdict_kind kind, size_t culprit,
		     const struct charge *all, size_t count);
void inquiry_free(struct inquiry *inquiry);

/* Of all the charges, or of the firm ones. */
size_t charges_count_partners(const struct charge *all, size_t count, bool firm);
struct spread charges_spread(struct mesh *mesh, const struct charge *all, size_t count, bool firm);
struct spread paths_spread(struct mesh *mesh, const mesh_path_list *paths);

/* One number for two below @limit, in whichever order. */
size_t pair_number(size_t a, size_t b, size_t limit);

#endif
