/* SPDX-License-Identifier: BSD-2-Clause */
/* What doctor's rules look at. rdma-mapctl-doctor(8) describes each finding. */
#ifndef CTL_COMMANDS_DOCTOR_CONTEXT_H
#define CTL_COMMANDS_DOCTOR_CONTEXT_H

#include "consumer/consumer.h"
#include "diag/finding.h"
#include "rails/rails.h"

/* A rail for which exec would refuse to start a job. */
struct lost_rail {
	char name[LIST_MEMBER_SIZE];
	char target[LIST_MEMBER_SIZE]; /* to explain; empty if the host lacks the rail */
	struct rdmamap_why why;	       /* its reason, and the fix */
	bool is_told;		       /* the finding for its cause has said so */
};

struct doctor {
	const struct host *host;
	const struct snapshot *map;
	bool is_here;
	const struct survey *survey;
	const struct stack *stack;
	struct rails rails; /* the host's own, with no consumer in mind */
	port_list ports;    /* with their roles, but for those that the configuration excludes */
	/* Every answer with an address that is not link-local, mapped or not, best first. */
	ARRAY(const struct rdmamap_answer *) routable;
	client_list clients; /* every consumer, in our own environment */
	ARRAY(struct lost_rail) lost;
	struct error refusal; /* of a consumer's file, or empty */
	struct findings findings;
	ARRAY(const char *) skipped; /* the ids that need what the map does not tell */
};

/* Fills in what follows from @survey. Returns as rails_choose() does; free it either way. */
int doctor_prepare(struct doctor *doctor, const struct survey *survey);
void doctor_free(struct doctor *doctor);

void doctor_skip(struct doctor *doctor, const char *id);

bool doctor_works_on_roce(const struct rail_port *port);
/* Whether any port works, is a bond's reserve, or is lent. */
bool doctor_has_working_port(const struct doctor *doctor);
/* Whether the port is idle on a host that works without it. That is never a finding. */
bool doctor_is_spare(const struct doctor *doctor, const struct rail_port *port);

/* NULL unless the port or target of that name is a lost rail. */
struct lost_rail *doctor_find_lost(const struct doctor *doctor, const char *name);
/* If it is one, this makes @finding an error and has it say so. Call it when the rest is written.
 */
void doctor_tell_if_lost(struct doctor *doctor, struct finding *finding, const char *name);

bool doctor_share_subnet(const struct rail_port *a, const struct rail_port *b);
/* Whether @other works, and is meant to be like @port, as the rails of one fabric are. */
bool doctor_is_peer(const struct rail_port *port, const struct rail_port *other);

/* The port of ours whose full table keeps @answer's address from a GID, or NULL. */
const struct rail_port *doctor_full_table_of(const struct doctor *doctor,
					     const struct rdmamap_answer *answer);

/* Whether a from or oif rule applies to what is sent from @answer's address. */
bool doctor_rule_takes(const struct host_rule *rule, const struct rdmamap_answer *answer);

/* Asks for all answers of @answer's address. */
struct lookup doctor_same_address(const struct rdmamap_answer *answer);

void check_ports(struct doctor *doctor);
void check_any_port_works(struct doctor *doctor); /* after those that explain it */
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

#endif
