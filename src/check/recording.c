/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The other nodes of a check cannot read this node's configuration. So they get a recording that
 * lacks the ports and addresses which the configuration excludes.
 */
#include "check/recording.h"

#include "host/recording.h"
#include "snapshot/answer.h"
#include "snapshot/reason.h"

static bool is_excluded(const struct survey *survey, const struct host_address *address)
{
	const struct lookup lookup = { .address = address->address,
				       .filter.ifindex = address->ifindex };
	const struct rdmamap_answer *best = lookup_anything(survey->map, &lookup);

	return best && answer_reason(best) == REASON_EXCLUDED;
}

/* The survey lists the ports of each device together. The copies share their tables with it. */
static int copy_ports(struct host *copy, const struct survey *survey)
{
	struct host_device *device = NULL;

	ARRAY_FOR_EACH(port, survey->ports) {
		if (port->is_hidden)
			continue;
		if (!device || device->index != port->device->index) {
			device = ARRAY_ADD(copy->devices);
			if (!device)
				return -ENOMEM;
			*device = *port->device;
			memset(&device->ports, 0, sizeof(device->ports));
		}
		if (ARRAY_APPEND(device->ports, *port->port))
			return -ENOMEM;
	}
	return 0;
}

void check_record(struct buffer *out, const struct survey *survey)
{
	struct host copy = *survey->host;

	memset(&copy.devices, 0, sizeof(copy.devices));
	memset(&copy.addresses, 0, sizeof(copy.addresses));
	out->failed |= copy_ports(&copy, survey) != 0;
	ARRAY_FOR_EACH(address, survey->host->addresses)
		out->failed |=
			!is_excluded(survey, address) && ARRAY_APPEND(copy.addresses, *address);
	if (!out->failed)
		recording_write(&copy, out, true);
	ARRAY_FOR_EACH(device, copy.devices)
		free(device->ports.items);
	free(copy.devices.items);
	free(copy.addresses.items);
}
