/* SPDX-License-Identifier: BSD-2-Clause */
#include "consumer/consumer.h"

int clients_add(client_list *clients, const struct consumer *consumer,
		const struct job_start *start)
{
	struct job_client *client = ARRAY_ADD(*clients);

	if (!client)
		return -ENOMEM;
	*client =
		(struct job_client){ consumer,
				     consumer->variables,
				     { .inherited = start->variables, .refusal = start->refusal } };
	if (consumer->read)
		consumer->read(&client->environment, start);
	return client->environment.failed ? -ENOMEM : 0;
}

void clients_free(client_list *clients)
{
	ARRAY_FOR_EACH(client, *clients)
		environment_free(&client->environment);
	free(clients->items);
	*clients = (client_list){ 0 };
}

struct device_list client_list_of(const struct job_client *client)
{
	return device_list_read(&client->environment, client->names->list, client->names->dialect);
}

const char *list_excludes(struct device_list list, const struct rail_port *port)
{
	return device_list_selects(&list, port->device->name, port->port->number) ? NULL
										  : list.variable;
}

const char *client_excluded_by(const struct job_client *client, const struct host *host,
			       const struct rail_port *port, const struct rdmamap_answer *answer)
{
	if (client->consumer->excluded_by)
		return client->consumer->excluded_by(client, host, port, answer);
	return list_excludes(client_list_of(client), port);
}

struct partition_setting client_partition(const struct job_client *client)
{
	const struct consumer_variables *names = client->names;
	const int32_t value = environment_number(&client->environment, names->pkey_value);

	if (value >= 0)
		return (struct partition_setting){ names->pkey_value, value & PKEY_PARTITION,
						   true };
	return (struct partition_setting){ names->pkey,
					   environment_number(&client->environment, names->pkey),
					   names->pkey_by_value };
}

const struct host_pkey *partition_of_setting(const struct host_port *port,
					     const struct partition_setting *setting)
{
	if (!setting->by_value)
		return partition_at(port, setting->number);
	return setting->number <= PKEY_PARTITION ? host_find_pkey(port, setting->number) : NULL;
}

const struct host_gid *entry_at(const struct host_port *port, int32_t index)
{
	ARRAY_FOR_EACH(entry, port->gids)
		if (entry->index == index)
			return entry;
	return NULL;
}

bool range_holds(const struct range *range, const struct host_gid *entry)
{
	const struct ip_address address = ip_from_gid(entry->gid);

	return ip_in_subnet(&address, &range->network, range->prefix_len);
}
