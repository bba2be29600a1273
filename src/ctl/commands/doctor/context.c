/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/doctor/context.h"

#include <stdio.h>
#include <stdlib.h>

bool doctor_is_roce_rail(const struct doctor_port *port)
{
	return port->port->transport == RDMAMAP_TRANSPORT_ROCE && answer_is_active(port->best) &&
	       answer_is_routable(port->best);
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
}
