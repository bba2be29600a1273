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

static struct lookup lookup_of_port(const struct host_device *device, const struct host_port *port,
				    uint32_t flags)
{
	return (struct lookup){
		.filter = { .device = device->name, .port = port->number, .flags = flags }
	};
}

const struct rdmamap_answer *doctor_answer_at(const struct doctor *doctor,
					      const struct doctor_port *port, int32_t gid_index)
{
	const struct lookup lookup = lookup_of_port(port->device, port->port, 0);
	struct lookup_cursor cursor = lookup_start(doctor->map, &lookup);
	const struct rdmamap_answer *answer = lookup_next(&cursor);

	while (answer && answer->gid_index != gid_index)
		answer = lookup_next(&cursor);
	return answer;
}

static int add_port(struct doctor *doctor, const struct host_device *device,
		    const struct host_port *port)
{
	const struct lookup lookup = lookup_of_port(device, port, RDMAMAP_ANY_STATE);
	struct lookup_cursor cursor = lookup_start(doctor->map, &lookup);
	const struct rdmamap_answer *answer = lookup_next(&cursor);
	struct doctor_port *added = answer ? ARRAY_ADD(doctor->ports) : NULL;

	if (!added)
		return answer ? -ENOMEM : 0;
	*added = (struct doctor_port){ .device = device,
				       .port = port,
				       .own = stack_port_path(&doctor->stack, port),
				       .best = answer,
				       .is_ours = port->transport == RDMAMAP_TRANSPORT_IB ||
						  port->transport == RDMAMAP_TRANSPORT_OTHER };
	snprintf(added->name, sizeof(added->name), "%s:%d", device->name, port->number);
	for (; answer; answer = lookup_next(&cursor)) {
		added->has_routable |= answer_is_routable(answer);
		added->is_ours |= answer->netdev[0] != '\0';
	}
	return 0;
}

static int collect_routable(struct doctor *doctor)
{
	const struct lookup everything = { .filter.flags = LOOKUP_EVERYTHING };
	struct lookup_cursor cursor = lookup_start(doctor->map, &everything);

	for (const struct rdmamap_answer *answer; (answer = lookup_next(&cursor));) {
		if (!answer_is_routable(answer))
			continue;

		const struct rdmamap_answer **added = ARRAY_ADD(doctor->routable);

		if (!added)
			return -ENOMEM;
		*added = answer;
	}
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
