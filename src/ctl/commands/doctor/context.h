/* SPDX-License-Identifier: BSD-2-Clause */
/* What doctor's rules look at. rdma-mapctl-doctor(8) describes each finding. */
#ifndef CTL_COMMANDS_DOCTOR_CONTEXT_H
#define CTL_COMMANDS_DOCTOR_CONTEXT_H

#include "ctl/common/nccl_files.h"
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
	bool lacks_roce;		   /* it would be ours, but has no GID table */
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
	nccl_origins origins;
	struct findings findings;
	ARRAY(const char *) skipped; /* the ids that need what the map does not tell */
};

/* Fills in what follows from host and map. Returns 0 or -ENOMEM; free it either way. */
int doctor_prepare(struct doctor *doctor);
void doctor_free(struct doctor *doctor);

void doctor_skip(struct doctor *doctor, const char *id);

/* What a job would use: active and, where it needs one, with an address that routers forward. */
bool doctor_is_rail(const struct doctor_port *port);
bool doctor_is_roce_rail(const struct doctor_port *port);

/* Its table has routable GIDs, but of other namespaces only. */
bool doctor_is_lent(const struct doctor_port *port);
/* Whether any port is a rail, a bond's reserve, or lent. */
bool doctor_has_working_port(const struct doctor *doctor);

/* peers.c: ports that are meant to be alike, as the rails of one fabric are. */
bool doctor_same_model(const struct host *host, const struct host_device *a,
		       const struct host_device *b);
bool doctor_share_subnet(const struct doctor_port *a, const struct doctor_port *b);
/* Whether @rail is a rail, and a peer of @port. */
bool doctor_is_peer(const struct doctor *doctor, const struct doctor_port *port,
		    const struct doctor_port *rail);
bool doctor_has_peer(const struct doctor *doctor, const struct doctor_port *port);

/* The port of ours whose full table keeps @answer's address from a GID, or NULL. */
const struct doctor_port *doctor_full_table_of(const struct doctor *doctor,
					       const struct rdmamap_answer *answer);

/* Whether a from or oif rule applies to what is sent from @answer's address. */
bool doctor_rule_takes(const struct host_rule *rule, const struct rdmamap_answer *answer);

/* Asks for all answers of @answer's address. */
struct lookup doctor_same_address(const struct rdmamap_answer *answer);
/* The port's active answer at a GID index, or NULL. */
const struct rdmamap_answer *doctor_answer_at(const struct doctor *doctor,
					      const struct doctor_port *port, int32_t gid_index);

void check_ports(struct doctor *doctor);
void check_port_count(struct doctor *doctor, int64_t expected); /* after those that explain it */
void check_mtus(struct doctor *doctor);
void check_cards(struct doctor *doctor);
void check_routes(struct doctor *doctor);
void check_access(struct doctor *doctor);
void check_memlock(struct doctor *doctor);
void check_addresses(struct doctor *doctor);
void check_gids(struct doctor *doctor);
void check_bonds(struct doctor *doctor);
void check_subnets(struct doctor *doctor);
void check_listens(struct doctor *doctor);
void check_soft_roce(struct doctor *doctor);
void check_environment(struct doctor *doctor);

#endif
