/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Describes a consumer, and reads the settings that a job already has for it.
 *
 * A consumer is a program or library that "rdma-mapctl env" writes settings for, such as NCCL. Each
 * has a file in this directory that defines its struct consumer, and a row in table.c. A client is
 * one consumer together with the variables that it would see in one job.
 */
#ifndef CONSUMER_CONSUMER_H
#define CONSUMER_CONSUMER_H

#include "rails/port.h"
#include "util/address.h"
#include "util/error.h"

#define IB_AND_ROCE (PORT_IB | PORT_ROCE)
#define MAX_GID_INDEX 255

/*
 * exec and the Slurm prolog keep a copy of each value that they set in RDMAMAP_SET_NAME, and the
 * value that it replaced in RDMAMAP_WAS_NAME.
 */
#define JOB_MARK_SET "RDMAMAP_SET_"
#define JOB_MARK_WAS "RDMAMAP_WAS_"
/* They also keep the name and GUID of each device that was chosen. */
#define JOB_CARDS "RDMAMAP_CARDS"

/* A setting that comes from a consumer's configuration file, or from an option of the command. */
struct variable {
	char *name;
	char *value;	  /* NULL if the consumer ignores the line */
	char *file;	  /* NULL for an option of the job's command */
	const char *flaw; /* why the consumer misreads the line, or NULL */
};

/* All the settings that one consumer would see. Inherited variables override the others. */
struct environment {
	char *const *inherited;	       /* NAME=value strings, ended by NULL */
	ARRAY(struct variable) others; /* from files and options */
	const char *ignored;	       /* a variable to treat as unset, or NULL */
	struct error *refusal;	       /* receives the message if a file is too large */
	bool failed;		       /* memory ran out */
};

/* Copies every string except @flaw. If a name is added twice, the first value is used. */
void environment_add(struct environment *environment, const char *name, const char *value,
		     const char *file, const char *flaw);
/* Reads a consumer's configuration file into @text. Returns false if it cannot be read. */
bool environment_read_file(const struct environment *environment, const char *path,
			   struct buffer *text);

/* In the next seven functions @name may be NULL, for a variable that the consumer does not have. */

/* Returns the value, or NULL if the variable is not set. */
const char *environment_get(const struct environment *environment, const char *name);
/* Returns the value, or NULL if the variable is not set or is empty. */
const char *environment_text(const struct environment *environment, const char *name);
/* Returns the value, or -1 if it is not set, is negative, or is not a number (such as "auto"). */
int32_t environment_number(const struct environment *environment, const char *name);
/* Returns the line of a file or the option that supplies the value, or NULL if neither does. */
const struct variable *environment_other(const struct environment *environment, const char *name);
/* Returns where the value comes from: "the environment", "the command" or the path of a file. */
const char *environment_origin(const struct environment *environment, const char *name);
/* True if the variable still has the value that an earlier exec or the Slurm prolog gave it. */
bool environment_is_marked(const struct environment *environment, const char *name);
/* True if the user has given the variable a value, in the environment, a file or the command. */
bool environment_is_users(const struct environment *environment, const char *name);

/* The syntax of a list of devices, such as NCCL_IB_HCA or UCX_NET_DEVICES. */
enum list_dialect {
	LIST_EXACT,	      /* DEVICE[:PORT]; a leading "^" negates the list */
	LIST_PREFIXES,	      /* NCCL: like LIST_EXACT, but names are prefixes unless "=" leads */
	LIST_UCX,	      /* DEVICE[:PORT], or a netdev for TCP; [0-3] is a range */
	LIST_DEVICES,	      /* whole device names, with no port and no "^" */
	LIST_DEVICE_PREFIXES, /* like LIST_DEVICES, but names are prefixes */
};

struct device_list {
	const char *variable;
	enum list_dialect dialect;
	const char *items; /* the text after any "^" and "="; empty means every device */
	bool negated;
};

struct list_item {
	char name[2 * RDMAMAP_DEVICE_SIZE];
	char port[16]; /* empty means any port */
	char more[32]; /* what follows the port, such as NCCL's ":RAIL:PLANE" */
};

/* Reads the list in @variable. If that is NULL or not set, the list selects every device. */
struct device_list device_list_read(const struct environment *environment, const char *variable,
				    enum list_dialect dialect);
/* Parses the item at *@at, which starts as list->items, and moves on. Returns false at the end. */
bool device_list_next(const struct device_list *list, const char **at, struct list_item *item);
/* Stores the first item that matches the port, and returns its position in the list, or -1. */
int32_t device_list_find(const struct device_list *list, const char *device, int32_t port,
			 struct list_item *item);
/* True if an item has the device's whole name, and not just a prefix of it. */
bool device_list_names(const struct device_list *list, const char *device, int32_t port);
/* True if the list lets the consumer use the port. This takes a leading "^" into account. */
bool device_list_selects(const struct device_list *list, const char *device, int32_t port);
/* Returns the name of the list's variable if the list does not select @port, or else NULL. */
const char *list_excludes(struct device_list list, const struct rail_port *port);

/* True if @item matches the port. If @port is -1, the item's port number is not compared. */
bool list_item_names(const struct list_item *item, enum list_dialect dialect, const char *device,
		     int32_t port);
/* Turns UCX's cuda0-mlx5_0:1, a port that a GPU drives, into mlx5_0:1. Leaves other items alone. */
struct list_item list_item_without_gpu(const struct list_item *item);
/* True if @item matches a port of @host or, in a list for UCX, a netdev. */
bool list_item_exists(const struct list_item *item, enum list_dialect dialect,
		      const struct host *host);

struct job_client;
struct job_plan;
struct review;

/* The variables that set the class and the service level of a part of a consumer's traffic. */
struct marking_names {
	const char *traffic_class;
	const char *service_level; /* it may be NULL */
};

/* The names of a consumer's variables. A member is NULL if the consumer has no such variable. */
struct consumer_variables {
	const char *list; /* selects devices */
	enum list_dialect dialect;
	const char *index;	/* pins the GID index */
	const char *range;	/* selects the GID by its address */
	const char *family;	/* selects the GID by its address family */
	const char *version;	/* selects the RoCE version */
	const char *pkey;	/* selects the partition */
	bool pkey_by_value;	/* @pkey holds a P_Key, and not an index into the table */
	const char *pkey_value; /* holds a P_Key, and overrides the index in @pkey */
	const char *traffic_class;
	const char *service_level;
	/* Variables that override those two for a part of the traffic. An empty entry ends them. */
	const struct marking_names *overrides;
	const char *queue_pairs; /* how many queue pairs a connection has */
	int32_t default_class;	 /* the class that it uses on RoCE if none is set */
	bool reads_forced_class; /* it prefers the class that the driver forces to that default */
};

/* What a job is started with. */
struct job_start {
	char *const *variables;	 /* NAME=value strings, ended by NULL */
	char *const *command;	 /* NULL if it is not known */
	bool is_here;		 /* the job runs on this host, so this host's files apply */
	struct error *refusal;	 /* stays empty unless a consumer's file is too large */
	const struct host *host; /* NULL if the clients will not be asked about ports */
};

/* Only the name, the title, the variables, @uses and plan() are required. */
struct consumer {
	const char *name;  /* on the command line: "openmpi" */
	const char *title; /* in messages: "Open MPI" */
	const struct consumer_variables *variables;
	uint32_t uses;	     /* the kinds of port that it can use: enum port_kind */
	uint32_t mixes;	     /* the kinds that it can use together in one job */
	bool needs_address;  /* it needs an IP address on each port, except on EFA */
	bool stands_alone;   /* it cannot be combined with others */
	bool takes_one_port; /* it gets only the best rail */
	bool shares_list;    /* all ranks on a node must have the same list of devices */

	/* Adds the settings from the consumer's files, or from the command's options. */
	void (*read)(struct environment *environment, const struct job_start *start);
	/* Returns the inherited table from GPU to card if it applies to the job, or else NULL. */
	const char *(*find_table)(struct environment *environment, const struct host *host);
	/* Returns the variable that keeps the consumer off every port of @kind, or NULL. */
	const char *(*turned_off_by)(const struct environment *environment, enum port_kind kind);
	/* Returns the variable that keeps it off @answer, or NULL. The default checks its list. */
	const char *(*excluded_by)(const struct job_client *client, const struct host *host,
				   const struct rail_port *port,
				   const struct rdmamap_answer *answer);
	/* Returns the GID index that it would take on a RoCE port if none is pinned, or -1. */
	int32_t (*pick_gid)(const struct job_client *client, const struct host_port *port);
	/* Adds the settings that make the consumer use the plan's rails. */
	void (*plan)(struct job_plan *plan);
	/* Checks the user's own settings, for doctor. */
	void (*review)(struct review *review);
};

/* One consumer in one job. */
struct job_client {
	const struct consumer *consumer;
	const struct consumer_variables *names;
	struct environment environment;
	const char *table; /* from find_table() */
	/* The part of the traffic that is meant. NULL means all that no override applies to. */
	const struct marking_names *part;
};

typedef ARRAY(struct job_client) client_list;

/* Appends a client for @consumer, and reads its files. Returns 0 or -ENOMEM. */
int clients_add(client_list *clients, const struct consumer *consumer,
		const struct job_start *start);
void clients_free(client_list *clients);

/* True if the job sets the consumer up by hand, or through exec. That shows that it uses it. */
bool client_is_set_up(const struct job_client *client);
/*
 * Moves @view, a copy of a client, to the next part of the traffic for which an override is set.
 * Returns false if there is none.
 */
bool client_next_part(struct job_client *view);
/* These return the variable that decides the value for the client's part of the traffic. */
const char *client_class_variable(const struct job_client *client);
const char *client_level_variable(const struct job_client *client);

/* Returns the list of devices that the client has inherited. */
struct device_list client_list_of(const struct job_client *client);
/* Returns the variable that keeps the client off @answer, or NULL. */
const char *client_excluded_by(const struct job_client *client, const struct host *host,
			       const struct rail_port *port, const struct rdmamap_answer *answer);

struct partition_setting {
	const char *variable; /* NULL if the consumer has none */
	int32_t number;	      /* -1 if it is not set */
	bool by_value;	      /* @number is a P_Key, and not an index into the table */
};

/* Returns the partition setting that the client has inherited. */
struct partition_setting client_partition(const struct job_client *client);
/* Returns the entry of the port's P_Key table that @setting selects, or NULL. */
const struct host_pkey *partition_of_setting(const struct host_port *port,
					     const struct partition_setting *setting);

/*
 * Returns the entry of the port's GID table at @index, or NULL if that is empty. Consumers read the
 * whole table, so they can pick an entry of another netdev or namespace.
 */
const struct host_gid *entry_at(const struct host_port *port, int32_t index);
/* True if the address in the GID lies within @range. */
bool range_holds(const struct range *range, const struct host_gid *entry);

#endif
