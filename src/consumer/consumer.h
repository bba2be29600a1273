/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A consumer is a program that env writes settings for. Each has a file in this directory that
 * defines its struct consumer, and a row in table.c.
 */
#ifndef CONSUMER_CONSUMER_H
#define CONSUMER_CONSUMER_H

#include "consumer/device_list.h"
#include "rails/port.h"
#include "util/range.h"

#define IB_AND_ROCE (PORT_IB | PORT_ROCE)
#define MAX_GID_INDEX 255

struct job_client;
struct job_plan;
struct review;

/* Their names, or NULL for those that a consumer does not have. */
struct consumer_variables {
	const char *list;
	enum list_dialect dialect;
	const char *index;
	const char *range;
	const char *family; /* NULL for UCX, whose range is a list of subnets */
	const char *version;
	const char *pkey;
	bool pkey_by_value;	/* and not by index */
	const char *pkey_value; /* a value, which beats an index in @pkey */
	const char *traffic_class;
};

/* What a job has, before any consumer has read it. */
struct job_start {
	char *const *variables; /* NAME=value, up to a NULL */
	char *const *command;	/* NULL if it is not known */
	bool is_here;		/* it runs on this host, so this host's files count */
	struct error *refusal;	/* stays empty unless a consumer's file is too large */
};

/* Only the name, the variables, the kinds that it uses and plan() are required. */
struct consumer {
	const char *name;
	const struct consumer_variables *variables;
	uint32_t uses;	     /* enum port_kind */
	uint32_t mixes;	     /* those that it can use side by side */
	bool needs_address;  /* on any port but EFA's */
	bool takes_options;  /* and not variables, so it cannot be one of several */
	bool takes_one_port; /* the best */
	bool shares_list;    /* all ranks on a node must have the same list of devices */

	/* Adds what its files or its options set. */
	void (*read)(struct environment *environment, const struct job_start *start);
	/* The variable that keeps it off every port of @kind, or NULL. */
	const char *(*turned_off_by)(const struct environment *environment, enum port_kind kind);
	/* The variable that keeps it off this answer, or NULL. By default only its list can. */
	const char *(*excluded_by)(const struct job_client *client, const struct host *host,
				   const struct rail_port *port,
				   const struct rdmamap_answer *answer);
	/* The GID index that it would take on a RoCE port if none is pinned, or -1. */
	int32_t (*pick_gid)(const struct job_client *client, const struct host_port *port);
	/* Makes our settings. */
	void (*plan)(struct job_plan *plan);
	/* Checks a user's own. */
	void (*review)(struct review *review);
};

/* A consumer in one job. */
struct job_client {
	const struct consumer *consumer;
	const struct consumer_variables *names;
	struct environment environment;
};

typedef ARRAY(struct job_client) client_list;

/* Returns 0 or -ENOMEM. */
int clients_add(client_list *clients, const struct consumer *consumer,
		const struct job_start *start);
void clients_free(client_list *clients);

/* Its own list of devices, as it is inherited. */
struct device_list client_list_of(const struct job_client *client);
/* The variable that keeps it off this answer, or NULL. */
const char *client_excluded_by(const struct job_client *client, const struct host *host,
			       const struct rail_port *port, const struct rdmamap_answer *answer);
/* For consumers' own excluded_by(): the variable of @list if that does not select @port, or NULL.
 */
const char *list_excludes(struct device_list list, const struct rail_port *port);

struct partition_setting {
	const char *variable; /* NULL if the consumer has none */
	int32_t number;	      /* -1 if it is not set */
	bool by_value;	      /* and not by index */
};

struct partition_setting client_partition(const struct job_client *client);
/* The entry that it means, or NULL. */
const struct host_pkey *partition_of_setting(const struct host_port *port,
					     const struct partition_setting *setting);

/* Consumers read the whole GID table, so the entries of other netdevs and namespaces compete. */

/* NULL for a hole. */
const struct host_gid *entry_at(const struct host_port *port, int32_t index);
bool range_holds(const struct range *range, const struct host_gid *entry);

#endif
