/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Describes each RDMA port of a host: the facts about it, and its role once rails have been chosen.
 *
 * A port is idle if a job cannot use it in its present state, for example because it is down.
 */
#ifndef RAILS_PORT_H
#define RAILS_PORT_H

#include "map/stack.h"
#include "util/buffer.h"
#include "util/sorted.h"

enum port_kind {
	PORT_IB = 1 << 0,
	PORT_ROCE = 1 << 1,
	PORT_IWARP = 1 << 2,
	PORT_EFA = 1 << 3,
	PORT_OTHER = 1 << 4,
	PORT_ANY = (1 << 5) - 1,
};

enum port_role {
	ROLE_SPARE,
	ROLE_RAIL,
	ROLE_LOST,
	ROLE_OTHER_FABRIC,
	ROLE_FRONT_END,
	ROLE_MANAGEMENT,
	ROLE_EXCLUDED,
};

/* Why a job does not get a port. A port with a later cause came closer to being used. */
enum port_cause {
	OUT_NONE,
	OUT_NOT_NAMED,
	OUT_CONFIGURATION,
	OUT_MANAGEMENT,
	OUT_IDLE,
	OUT_CLOSED,
	OUT_LINK_LOCAL,
	OUT_TRANSPORT,
	OUT_NO_ADDRESS,
	OUT_FILTER,
	OUT_INHERITED,
	OUT_HAS_PF,
	OUT_DEFAULT_ROUTE,
	OUT_OTHER_NETWORK,
	OUT_SMALLER_FABRIC,
};

struct rail_port {
	const struct host_device *device;
	const struct host_port *port;
	const struct stack_path *own;	      /* the port's netdev, if that is in this namespace */
	const struct rdmamap_answer *best;    /* the best answer, in any state */
	const struct rdmamap_answer *usable;  /* the best answer for a job; NULL if it is idle */
	const struct rdmamap_answer *address; /* the best routable address, even without a GID */
	enum port_kind kind;
	uint32_t card_functions; /* how many RDMA devices its card has */
	bool has_routable;	 /* it has an answer with an address that is not link-local */
	bool is_ours;		 /* this namespace can use it once it is set up */
	bool lacks_roce;	 /* it is in this namespace, but has no GID table */
	bool is_hidden;		 /* the map has no answers for it: see best->reason */
	bool is_withheld;	 /* the caller may not open it */
	bool fails_to_open;	 /* it cannot be opened, although it is not withheld */
	bool is_behind_pf;	 /* it is a VF or an SF, and its PF is at least as usable */
	bool is_bonded;		 /* its netdev is a bond, or a member of one */
	bool is_reserve;	 /* another member of its bond carries its address */
	bool is_missed;		 /* it is idle, and does not look like a spare */
	bool has_default_route;
	char name[RDMAMAP_DEVICE_SIZE + 16]; /* DEVICE:PORT */

	/* rails_choose() fills in the rest. */
	enum port_role role;
	enum port_cause cause;
	const char *excluded_by;	     /* the variable behind OUT_INHERITED */
	const struct rdmamap_answer *answer; /* what a job would use there, or NULL */
	const struct rdmamap_answer *fault;  /* the broken answer, if the job wants this port */
	bool is_rejected;		     /* it works, but does not meet a filter */
	const struct host_pkey *pkey;	     /* on InfiniBand, if the table is known */
	bool has_named_partition;	     /* a target or a filter has chosen @pkey */
	const struct rail_port *fabric;	     /* the first port of its fabric, if it works */
	int32_t prefix_len; /* of the subnet that was asked for, or else of the address */
	size_t target;	    /* the position of the first target that matches the port */
};

typedef ARRAY(struct rail_port) port_list;

/* Finds a port by its device's index and its number. @ports must be in the order of the survey. */
struct rail_port *ports_find(const port_list *ports, int32_t device, int32_t port);

/* Every port of a host. The host and the map must outlive it. */
struct survey {
	const struct host *host;
	const struct snapshot *map;
	struct stack stack;
	port_list ports;	 /* by device index, and then by port number */
	struct sorted addresses; /* the host's, by netdev */
	struct sorted routes;	 /* likewise */
};

/* Returns 0, -ENOMEM, or -ENODEV if the map lacks a port. Call survey_free() even if it fails. */
int survey_take(struct survey *survey, const struct host *host, const struct snapshot *map);
void survey_free(struct survey *survey);
/*
 * Like ports_find(), for the port of @answer. Without a device, it finds the port below the
 * answer's netdev.
 */
struct rail_port *survey_find(const struct survey *survey, const port_list *ports,
			      const struct rdmamap_answer *answer);
/* True if @answer is a container's address that has lost the port below it. */
bool survey_is_orphan(const struct survey *survey, const struct rdmamap_answer *answer);
/* Returns the host's addresses on the netdev @ifindex, each a struct host_address. */
struct sorted survey_addresses_on(const struct survey *survey, int32_t ifindex);
/*
 * Returns the first route that leads from the netdev of @answer to more than that netdev's own
 * subnets, or NULL.
 */
const struct host_route *survey_route_beyond(const struct survey *survey,
					     const struct rdmamap_answer *answer,
					     bool needs_gateway);

/* Returns the lookup that finds the port's answers in any state. */
struct lookup lookup_of_port(const struct rail_port *port);
/*
 * True if the port is active and has a routable address if it needs one. Permissions are ignored.
 */
bool port_works(const struct rail_port *port);
/* True if all the routable GIDs in the port's table belong to other namespaces. */
bool port_is_lent(const struct rail_port *port);
/* Returns the reason why the port is broken. port->fault must be set. */
enum reason port_fault_reason(const struct rail_port *port);
/* Orders ports so that those which are alike are equal. */
int port_compare_models(const struct rail_port *a, const struct rail_port *b);
/* Orders ports by their networks, without regard to the RoCE version. */
int port_compare_networks(const struct rail_port *a, const struct rail_port *b);
/* True if the ports have the same transport, and their cards appear to be of the same model. */
bool port_is_like(const struct rail_port *a, const struct rail_port *b);
/*
 * True if the ports are on one network. On InfiniBand that means the same subnet prefix, subnet
 * manager and partition. Elsewhere it means the same address family and RoCE version.
 */
bool port_shares_network(const struct rail_port *a, const struct rail_port *b);
/* True if another port has the address of @answer too, on the same netdev. */
bool port_shares_address(const struct snapshot *map, const struct rail_port *port,
			 const struct rdmamap_answer *answer);
/* True if every consumer can use the answers of the two ports together in one job. */
bool port_speaks_like(const struct rail_port *a, const struct rail_port *b);

/* True for a full membership. Two limited members of a partition cannot talk to each other. */
bool partition_is_full(const struct host_pkey *entry);
/* Returns the entry's P_Key without its membership bit. */
uint16_t partition_of_entry(const struct host_pkey *entry);
/* Returns the entry of the port's P_Key table at @index, or NULL. */
const struct host_pkey *partition_at(const struct host_port *port, int32_t index);
/* True if @port has a routable address in the partition of @entry. */
bool partition_has_address(const struct snapshot *map, const struct rail_port *port,
			   const struct host_pkey *entry);
/*
 * Returns the partition for a job that names none. That is index 0 if the port is a full member
 * there. Otherwise it is another full membership, preferably one with an address. @is_guess, which
 * may be NULL, is set if a second partition is equally good.
 */
const struct host_pkey *partition_usual(const struct snapshot *map, const struct rail_port *port,
					bool *is_guess);

/* Returns "InfiniBand", "RoCE" and so on. */
const char *port_kind_name(enum port_kind kind);
/* Returns "rail", "other-fabric" and so on. */
const char *port_role_name(enum port_role role);

/* True for a rail, whether it works or is lost. */
static inline bool port_is_rail_or_lost(const struct rail_port *port)
{
	return port->role == ROLE_RAIL || port->role == ROLE_LOST;
}

#endif
