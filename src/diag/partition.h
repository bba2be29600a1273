/* SPDX-License-Identifier: BSD-2-Clause */
/* Which entry of a P_Key table a job needs. Two limited members of a partition cannot talk. */
#ifndef DIAG_PARTITION_H
#define DIAG_PARTITION_H

#include "diag/consumer.h"

bool partition_is_full(const struct host_pkey *entry);

/* These return NULL if there is none. */
const struct host_pkey *partition_at(const struct host_port *port, int32_t index);
/* The first full member, or else the first entry. */
const struct host_pkey *partition_default(const struct host_port *port);

struct partition_setting {
	const char *variable; /* NULL if the consumer has none */
	int32_t number;	      /* -1 if it is not set */
	bool by_value;	      /* and not by index */
};

/* What our environment tells @consumer. */
struct partition_setting partition_inherited(const struct consumer *consumer);
/* The entry that it means, or NULL. */
const struct host_pkey *partition_of_setting(const struct host_port *port,
					     const struct partition_setting *setting);

#endif
