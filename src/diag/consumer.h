/* SPDX-License-Identifier: BSD-2-Clause */
/* The programs that env writes settings for: which ports they can use, and what they read. */
#ifndef DIAG_CONSUMER_H
#define DIAG_CONSUMER_H

#include "diag/device_list.h"
#include "host/host.h"

/* In the order in which their settings are made. */
enum consumer_id {
	CONSUMER_NCCL,
	CONSUMER_RCCL,
	CONSUMER_UCX,
	CONSUMER_OPENMPI,
	CONSUMER_NVSHMEM,
	CONSUMER_LIBFABRIC,
	CONSUMER_MOONCAKE,
	CONSUMER_PERFTEST,
	CONSUMERS
};

enum port_kind {
	PORT_IB = 1 << 0,
	PORT_ROCE = 1 << 1,
	PORT_IWARP = 1 << 2,
	PORT_EFA = 1 << 3,
	PORT_OTHER = 1 << 4,
};

/* Their names, or NULL for those that a consumer does not have. */
struct consumer_variables {
	const char *list;
	enum list_dialect dialect;
	const char *exclude; /* in place of a list that begins with "^" */
	const char *index;
	const char *range;
	const char *family; /* NULL for UCX, whose range is a list of subnets */
	const char *version;
	const char *pkey;
	bool pkey_by_value;	/* and not by index */
	const char *pkey_value; /* a value, which beats an index in @pkey */
	const char *traffic_class;
};

struct consumer {
	const char *name;
	const struct consumer_variables *variables;
	enum consumer_id id;
	uint32_t uses;	    /* enum port_kind */
	uint32_t mixes;	    /* those that it can use side by side */
	bool needs_address; /* on any port but EFA's */
	bool needs_index;   /* one GID index for all ports */
};

extern const struct consumer consumers[CONSUMERS];

struct consumer_list {
	struct consumer items[CONSUMERS];
	size_t count;
};

enum port_kind port_kind_of(const struct host_device *device, const struct host_port *port);
/* "InfiniBand" and so on. */
const char *port_kind_name(enum port_kind kind);

/* The ports that our own environment keeps it away from; the list is not negated if none. */
struct device_list consumer_exclusion(const struct consumer *consumer);

/* Of our own environment: NULL if @variable is NULL, not set or empty. */
const char *variable_text(const char *variable);
/* The same as a number: -1 for those cases, for "auto" and for anything else that is none. */
int32_t variable_number(const char *variable);

#endif
