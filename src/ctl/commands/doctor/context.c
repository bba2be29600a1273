/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/doctor/context.h"

#include <stdio.h>
#include <stdlib.h>

bool answer_is_active(const struct rdmamap_answer *answer)
{
	return answer->state == RDMAMAP_STATE_ACTIVE;
}

bool answer_is_routable(const struct rdmamap_answer *answer)
{
	const struct ip_address address = answer_address(answer);

	return address.family && !ip_is_link_local(&address);
}

bool exam_is_roce_rail(const struct exam_port *port)
{
	return port->port->transport == RDMAMAP_TRANSPORT_ROCE && answer_is_active(port->best) &&
	       answer_is_routable(port->best);
}

struct lookup exam_same_address(const struct rdmamap_answer *answer)
{
	return (struct lookup){ .address = answer_address(answer),
				.filter.flags = RDMAMAP_ANY_STATE | RDMAMAP_UNMAPPED };
}

static struct lookup lookup_of_port(const struct host_device *device, const struct host_port *port,
				    uint32_t flags)
{
	return (struct lookup){
		.filter = { .device = device->name, .port = port->number, .flags = flags }
	};
}

const struct rdmamap_answer *exam_answer_at(const struct exam *exam, const struct exam_port *port,
					    int32_t gid_index)
{
	const struct lookup lookup = lookup_of_port(port->device, port->port, 0);
	struct lookup_cursor cursor = lookup_start(exam->map, &lookup);
	const struct rdmamap_answer *answer = lookup_next(&cursor);

	while (answer && answer->gid_index != gid_index)
		answer = lookup_next(&cursor);
	return answer;
}

static int add_port(struct exam *exam, const struct host_device *device,
		    const struct host_port *port)
{
	const struct lookup lookup = lookup_of_port(device, port, RDMAMAP_ANY_STATE);
	struct lookup_cursor cursor = lookup_start(exam->map, &lookup);
	const struct rdmamap_answer *answer = lookup_next(&cursor);
	struct exam_port *added = answer ? ARRAY_ADD(exam->ports) : NULL;

	if (!added)
		return answer ? -ENOMEM : 0;
	*added = (struct exam_port){ .device = device,
				     .port = port,
				     .own = stack_port_way(&exam->stack, port),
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

static int collect_routable(struct exam *exam)
{
	const struct lookup everything = { .filter.flags = RDMAMAP_ANY_STATE | RDMAMAP_UNMAPPED };
	struct lookup_cursor cursor = lookup_start(exam->map, &everything);

	for (const struct rdmamap_answer *answer; (answer = lookup_next(&cursor));) {
		if (!answer_is_routable(answer))
			continue;

		const struct rdmamap_answer **added = ARRAY_ADD(exam->routable);

		if (!added)
			return -ENOMEM;
		*added = answer;
	}
	return 0;
}

/* What is excluded is read from the map: the daemon's configuration may not be ours. */
int exam_prepare(struct exam *exam)
{
	static const struct config no_exclusions;
	int err = stack_build(&exam->stack, exam->host, &no_exclusions);

	ARRAY_FOR_EACH(device, exam->host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			err = err ? err : add_port(exam, device, port);
	return err ? err : collect_routable(exam);
}

void exam_free(struct exam *exam)
{
	stack_free(&exam->stack);
	free(exam->ports.items);
	free(exam->routable.items);
}
