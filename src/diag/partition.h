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
/* The entry that @number means in the consumer's variable. */
const struct host_pkey *partition_of_setting(const struct host_port *port,
					     const struct consumer *consumer, int32_t number);

#endif
