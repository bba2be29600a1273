/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What doctor's rules can see, the helpers that they share, and the rules that findings.def names.
 */
#ifndef DOCTOR_CONTEXT_H
#define DOCTOR_CONTEXT_H

#include "consumer/consumer.h"
#include "diag/finding.h"
#include "rails/rails.h"

/* A rail that does not work, so that exec would refuse to start a job that needs it. */
struct lost_rail {
	char name[LIST_MEMBER_SIZE];
	char target[LIST_MEMBER_SIZE]; /* what to pass to explain; empty if the rail is missing */
	struct rdmamap_why why;	       /* its reason, and the fix */
	bool is_repeated;	       /* an earlier entry has the same name */
	bool is_reported; /* the finding for its cause has said that the rail is lost */
};

struct doctor {
	/* From struct doctor_input. */
	const struct survey *survey;
	const char *unused_exclusions;
	int32_t expected_rails;
	bool is_here;
	/* Worked out before the rules run. */
	const struct host *host;
	const struct snapshot *map;
	const struct stack *stack;
	struct rails rails; /* the host's own, with no consumer in mind */
	port_list ports; /* with their roles, and without those that the configuration excludes */
	/* A port works, is a bond's backup, or is active and used by other namespaces. */
	bool has_working_port;
	client_list clients; /* every consumer, with the job's environment */
	ARRAY(struct lost_rail) lost;
	struct sorted lost_by_name;
	struct findings *findings;
	const char *id; /* the id of the finding whose rule is running */
};

/* What a needs_*() function says about the data for a rule. */
enum doctor_data {
	DATA_ENOUGH,  /* the rule runs; this is also the result if it has nothing to check */
	DATA_PARTIAL, /* the rule runs on what there is, and its id is listed as skipped */
	DATA_MISSING, /* the rule does not run, and its id is listed as skipped */
};

/* Adds a finding with the id of the running rule. The other arguments are as for finding_add(). */
#define doctor_add(doctor, ...) finding_add((doctor)->findings, (doctor)->id, __VA_ARGS__)

/* Keeps the first lost rail of each name, and fills in lost_by_name. Returns 0 or -ENOMEM. */
int doctor_sort_lost(struct doctor *doctor);
/* Returns NULL unless the port or target of that name is a lost rail. */
struct lost_rail *doctor_find_lost(const struct doctor *doctor, const char *name);
/*
 * If @name is a lost rail, makes @finding an error that says so. Call it after writing the texts.
 */
void doctor_mark_if_lost(struct doctor *doctor, struct finding *finding, const char *name);

bool doctor_share_subnet(const struct rail_port *a, const struct rail_port *b);
/* True if @other works and should be set up like @port, as the rails of one fabric are. */
bool doctor_is_peer(const struct rail_port *port, const struct rail_port *other);
/* Sorts the working ports by @order, which puts the better one first. Free the result. */
struct sorted doctor_rank(struct doctor *doctor, sorted_order order);
/* Returns the best peer of @port in that @ranking, or @port itself if no peer is better. */
const struct rail_port *doctor_best_peer(struct sorted ranking, const struct rail_port *port,
					 sorted_order order);
/* Returns a lookup for all the answers that have the address of @answer. */
struct lookup doctor_same_address(const struct rdmamap_answer *answer);

/* ports.c */
void check_any_device(struct doctor *doctor);
void check_port_state(struct doctor *doctor, const struct rail_port *port);
void check_roce_enabled(struct doctor *doctor, const struct rail_port *port);
void check_lost_rails(struct doctor *doctor);
void check_any_port_works(struct doctor *doctor);
void check_rail_count(struct doctor *doctor);
void check_fabric_choice(struct doctor *doctor);
void check_exclusions(struct doctor *doctor);

/* addresses.c */
void check_answers(struct doctor *doctor);
void check_shared_addresses(struct doctor *doctor);
void check_empty_table(struct doctor *doctor, const struct rail_port *port);
void check_link_local(struct doctor *doctor, const struct rail_port *port);
void check_full_table(struct doctor *doctor, const struct rail_port *port);
void check_nearly_full_table(struct doctor *doctor, const struct rail_port *port);
enum doctor_data needs_cm_gid_type(const struct doctor *doctor, const struct rail_port *port);
void check_cm_gid_type(struct doctor *doctor, const struct rail_port *port);
void check_gid_indices(struct doctor *doctor);

/* cards.c */
enum doctor_data needs_guid(const struct doctor *doctor, const struct rail_port *port);
void check_guid(struct doctor *doctor, const struct rail_port *port);
enum doctor_data needs_pcie_link(const struct doctor *doctor, const struct rail_port *port);
void check_pcie_link(struct doctor *doctor, const struct rail_port *port);
enum doctor_data needs_rate(const struct doctor *doctor);
void check_rate(struct doctor *doctor);
enum doctor_data needs_gpus(const struct doctor *doctor);
void check_peer_memory(struct doctor *doctor);
enum doctor_data needs_library(const struct doctor *doctor, const struct rail_port *port);
void check_library(struct doctor *doctor, const struct rail_port *port);
void check_verbs_access(struct doctor *doctor, const struct rail_port *port);
enum doctor_data needs_memlock_limit(const struct doctor *doctor);
void check_memlock(struct doctor *doctor);

/* gpus.c */
enum doctor_data needs_acs(const struct doctor *doctor);
void check_acs(struct doctor *doctor);

/* classes.c */
enum doctor_data needs_classes(const struct doctor *doctor);
void check_lossless(struct doctor *doctor);

/* flaps.c */
void check_flaps(struct doctor *doctor, const struct rail_port *port);

/* counters.c */
enum doctor_data needs_counters(const struct doctor *doctor, const struct rail_port *port);
void check_counters(struct doctor *doctor, const struct rail_port *port);

/* netdevs.c */
enum doctor_data needs_max_mtu(const struct doctor *doctor);
void check_mtu(struct doctor *doctor);
void check_dead_member(struct doctor *doctor, const struct host_link *link);
void check_excluded_member(struct doctor *doctor, const struct host_link *link);
void check_bond_members(struct doctor *doctor, const struct host_link *link);
void check_bond_cards(struct doctor *doctor, const struct host_link *link);
void check_bond_offload(struct doctor *doctor, const struct host_link *link);

/* routing.c */
enum doctor_data needs_details(const struct doctor *doctor);
void check_subnet_routing(struct doctor *doctor);
void check_subnet_arp(struct doctor *doctor);
enum doctor_data needs_routes(const struct doctor *doctor);
void check_rail_route(struct doctor *doctor);

/* connections.c */
enum doctor_data needs_rdma_cm_trial(const struct doctor *doctor);
void check_rdma_cm(struct doctor *doctor);
enum doctor_data needs_listens(const struct doctor *doctor, const struct rail_port *port);
void check_listens(struct doctor *doctor, const struct rail_port *port);
enum doctor_data needs_gsi_state(const struct doctor *doctor, const struct rail_port *port);
void check_gsi(struct doctor *doctor, const struct rail_port *port);

/* nvmet.c */
enum doctor_data needs_nvmet(const struct doctor *doctor);
void check_nvmet(struct doctor *doctor);

#endif
