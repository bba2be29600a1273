/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/doctor/context.h"

#include <stdio.h>
#include <stdlib.h>

void doctor_skip(struct doctor *doctor, const char *id)
{
	ARRAY_FOR_EACH(known, doctor->skipped)
		if (strcmp(*known, id) == 0)
			return;
	doctor->findings.failed |= ARRAY_APPEND(doctor->skipped, id) != 0;
}

bool doctor_is_rail(const struct doctor_port *port)
{
	return answer_is_active(port->best) &&
	       (host_port_works_without_address(port->port) || answer_is_routable(port->best));
}

bool doctor_is_roce_rail(const struct doctor_port *port)
{
	return port->port->transport == RDMAMAP_TRANSPORT_ROCE && doctor_is_rail(port);
}

bool doctor_is_lent(const struct doctor_port *port)
{
	if (!port->own || port->has_routable || port->port->transport != RDMAMAP_TRANSPORT_ROCE)
		return false;
	ARRAY_FOR_EACH(entry, port->port->gids)
		if (!gid_is_link_local(entry->gid))
			return true;
	return false;
}

bool doctor_has_working_port(const struct doctor *doctor)
{
	ARRAY_FOR_EACH(port, doctor->ports)
		if (doctor_is_rail(port) || port->best->state == RDMAMAP_STATE_STANDBY ||
		    (doctor_is_lent(port) && host_port_is_active(port->port)))
			return true;
	return false;
}

const struct doctor_port *doctor_full_table_of(const struct doctor *doctor,
					       const struct rdmamap_answer *answer)
{
	const struct host_link *link = host_find_link(doctor->host, answer->ifindex);

	if (!link || answer_reason(answer) != REASON_GID_TABLE_FULL)
		return NULL;
	ARRAY_FOR_EACH(port, doctor->ports)
		if (port->is_ours && host_port_table_is_full(port->port) &&
		    (stack_find_path(&doctor->stack, link, port->port) ||
		     stack_leaves_namespace(&doctor->stack, link)))
			return port;
	return NULL;
}

struct lookup doctor_same_address(const struct rdmamap_answer *answer)
{
	return (struct lookup){ .address = answer_address(answer),
				.filter.flags = LOOKUP_EVERYTHING };
}

const struct rdmamap_answer *doctor_answer_at(const struct doctor *doctor,
					      const struct doctor_port *port, int32_t gid_index)
{
	const struct lookup lookup = { .filter = { .device = port->device->name,
						   .port = port->port->number } };

	LOOKUP_FOR_EACH(answer, doctor->map, &lookup)
		if (answer->gid_index == gid_index)
			return answer;
	return NULL;
}

static int add_port(struct doctor *doctor, const struct host_device *device,
		    const struct host_port *port)
{
	const struct lookup lookup = { .filter = { .device = device->name,
						   .port = port->number,
						   .flags = RDMAMAP_ANY_STATE } };
	struct doctor_port added = { .device = device,
				     .port = port,
				     .own = stack_port_path(&doctor->stack, port),
				     .best = lookup_best(doctor->map, &lookup),
				     .is_ours = host_port_works_without_address(port) };

	snprintf(added.name, sizeof(added.name), "%s:%d", device->name, port->number);
	LOOKUP_FOR_EACH(answer, doctor->map, &lookup) {
		added.has_routable |= answer_is_routable(answer);
		added.is_ours |= answer->netdev[0] != '\0';
	}
	added.lacks_roce = added.is_ours && host_port_lacks_roce(port);
	added.is_ours &= !added.lacks_roce;
	return added.best ? ARRAY_APPEND(doctor->ports, added) : 0;
}

static int collect_routable(struct doctor *doctor)
{
	LOOKUP_FOR_EACH(answer, doctor->map, &lookup_everything)
		if (answer_is_routable(answer) && ARRAY_APPEND(doctor->routable, answer))
			return -ENOMEM;
	return 0;
}

int doctor_prepare(struct doctor *doctor)
{
	int err = stack_of_map(&doctor->stack, doctor->host, doctor->map);

	ARRAY_FOR_EACH(device, doctor->host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			err = err ? err : add_port(doctor, device, port);
	return err ? err : collect_routable(doctor);
}

void doctor_free(struct doctor *doctor)
{
	stack_free(&doctor->stack);
	free(doctor->ports.items);
	free(doctor->routable.items);
	free(doctor->skipped.items);
	nccl_files_unload(&doctor->origins);
}
