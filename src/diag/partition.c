/* SPDX-License-Identifier: BSD-2-Clause */
#include "diag/partition.h"

bool partition_is_full(const struct host_pkey *entry)
{
	return (entry->pkey & PKEY_FULL_MEMBER) && (entry->pkey & PKEY_PARTITION);
}

const struct host_pkey *partition_at(const struct host_port *port, int32_t index)
{
	ARRAY_FOR_EACH(entry, port->pkeys)
		if (entry->index == index)
			return entry;
	return NULL;
}

const struct host_pkey *partition_default(const struct host_port *port)
{
	ARRAY_FOR_EACH(entry, port->pkeys)
		if (partition_is_full(entry))
			return entry;
	return ARRAY_FIRST(port->pkeys);
}

const struct host_pkey *partition_of_setting(const struct host_port *port,
					     const struct consumer *consumer, int32_t number)
{
	if (!consumer->variables->pkey_by_value)
		return partition_at(port, number);
	return number <= PKEY_PARTITION ? host_find_pkey(port, number) : NULL;
}
