/* SPDX-License-Identifier: BSD-2-Clause */
/* What doctor's rules look at. rdma-mapctl-doctor(8) describes each finding. */
#ifndef CTL_COMMANDS_DOCTOR_CONTEXT_H
#define CTL_COMMANDS_DOCTOR_CONTEXT_H

#include "diag/finding.h"
#include "map/stack.h"
#include "snapshot/lookup.h"

/* A port that the configuration does not exclude. */
struct doctor_port {
	const struct host_device *device;
	const struct host_port *port;
	const struct stack_path *own;	   /* its own netdev, if that is in this namespace */
	const struct rdmamap_answer *best; /* in any state, with an address or not */
	bool has_routable;		   /* an address that is not link-local is on it */
	bool is_ours;			   /* this namespace can use it, once it is set up */
	char name[RDMAMAP_DEVICE_SIZE + 16];
};

struct doctor {
	const struct host *host;
	const struct snapshot *map;
	bool is_here;
	struct stack stack;
	ARRAY(struct doctor_port) ports;
	/* Every answer with an address that is not link-local, mapped or not, best first. */
	ARRAY(const struct rdmamap_answer *) routable;
	struct findings findings;
};

/* Fills in what follows from host and map. Returns 0 or -ENOMEM; free it either way. */
int doctor_prepare(struct doctor *doctor);
void doctor_free(struct doctor *doctor);

/* Active RoCE, with an address that routers forward: what a job would use. */
bool doctor_is_roce_rail(const struct doctor_port *port);

/* Asks for all answers of @answer's address. */
struct lookup doctor_same_address(const struct rdmamap_answer *answer);
/* The port's active answer at a GID index, or NULL. */
const struct rdmamap_answer *doctor_answer_at(const struct doctor *doctor,
					      const struct doctor_port *port, int32_t gid_index);

void check_ports(struct doctor *doctor);
void check_access(struct doctor *doctor);
void check_addresses(struct doctor *doctor);
void check_gids(struct doctor *doctor);
void check_bonds(struct doctor *doctor);
void check_subnets(struct doctor *doctor); /* needs the host's details */
void check_environment(struct doctor *doctor);

#endif
