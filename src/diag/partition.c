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

struct partition_setting partition_inherited(const struct consumer *consumer)
{
	const struct consumer_variables *names = consumer->variables;
	const int32_t value = variable_number(names->pkey_value);

	if (value >= 0)
		return (struct partition_setting){ names->pkey_value, value & PKEY_PARTITION,
						   true };
	return (struct partition_setting){ names->pkey, variable_number(names->pkey),
					   names->pkey_by_value };
}

const struct host_pkey *partition_of_setting(const struct host_port *port,
					     const struct partition_setting *setting)
{
	if (!setting->by_value)
		return partition_at(port, setting->number);
	return setting->number <= PKEY_PARTITION ? host_find_pkey(port, setting->number) : NULL;
}
