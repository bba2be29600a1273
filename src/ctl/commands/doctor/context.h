/* SPDX-License-Identifier: BSD-2-Clause */
/* What doctor's rules look at. rdma-mapctl-doctor(8) describes each finding. */
#ifndef CTL_COMMANDS_DOCTOR_CONTEXT_H
#define CTL_COMMANDS_DOCTOR_CONTEXT_H

#include "diag/finding.h"
#include "map/stack.h"
#include "snapshot/lookup.h"

/* A port that the configuration does not exclude. */
struct exam_port {
	const struct host_device *device;
	const struct host_port *port;
	const struct stack_way *own;	   /* its own netdev, if that is in this namespace */
	const struct rdmamap_answer *best; /* in any state, with an address or not */
	bool has_routable;		   /* an address that is not link-local stands on it */
	bool is_ours;			   /* this namespace can use it, once it is set up */
	char name[RDMAMAP_DEVICE_SIZE + 16];
};

struct exam {
	const struct host *host;
	const struct snapshot *map;
	bool is_here;
	struct stack stack;
	ARRAY(struct exam_port) ports;
	/* Every answer with an address that is not link-local, mapped or not, best first. */
	ARRAY(const struct rdmamap_answer *) routable;
	struct findings findings;
};

/* Fills in what follows from host and map. Returns 0 or -ENOMEM; free the exam either way. */
int exam_prepare(struct exam *exam);
void exam_free(struct exam *exam);

bool answer_is_active(const struct rdmamap_answer *answer);
bool answer_is_routable(const struct rdmamap_answer *answer);
/* Active RoCE, with an address that routers forward: what a job would use. */
bool exam_is_roce_rail(const struct exam_port *port);

/* Asks for all answers of @answer's address. */
struct lookup exam_same_address(const struct rdmamap_answer *answer);
/* The port's active answer at a GID index, or NULL. */
const struct rdmamap_answer *exam_answer_at(const struct exam *exam, const struct exam_port *port,
					    int32_t gid_index);

void check_ports(struct exam *exam);
void check_access(struct exam *exam);
void check_addresses(struct exam *exam);
void check_gids(struct exam *exam);
void check_bonds(struct exam *exam);
void check_subnets(struct exam *exam); /* needs the host's details */
void check_environment(struct exam *exam);

#endif
