/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds a hole in a GID table below an answer's entry, and the programs that may have caused it. */
#include "diag/drift.h"

#define MAX_NAMED 8

/* The first entries, one for each type, are kept for the port's default GID. */
static int32_t count_reserved(const struct host_port *port)
{
	ARRAY_FOR_EACH(entry, port->gids)
		if (entry->type != port->gids.items[0].type)
			return 2;
	return 1;
}

int32_t drift_find_hole(const struct host *host, const struct rdmamap_answer *answer)
{
	const struct host_device *device = host_find_device(host, answer->ibdev_index);
	const struct host_port *port = device ? host_find_port(device, answer->port) : NULL;

	if (!port || port->transport != RDMAMAP_TRANSPORT_ROCE)
		return -1;
	for (int32_t index = count_reserved(port); index < answer->gid_index; index++)
		if (!ARRAY_FIND_NUMBER(port->gids, index))
			return index;
	return -1;
}

static int add_owner(owner_list *owners, const struct resource_owner *owner)
{
	ARRAY_FOR_EACH(known, *owners)
		if (resource_owner_compare(known, owner) == 0)
			return 0;
	return ARRAY_APPEND(*owners, *owner);
}

static int add_owners(owner_list *owners, const resource_list *resources, int32_t port)
{
	ARRAY_FOR_EACH(resource, *resources)
		if (resource->port == port && !resource->is_management &&
		    add_owner(owners, &resource->owner))
			return -ENOMEM;
	return 0;
}

int drift_find_candidates(owner_list *owners, const resource_devices *devices,
			  const struct rdmamap_answer *answer)
{
	ARRAY_FOR_EACH(device, *devices)
		if (device->device.index == answer->ibdev_index &&
		    (add_owners(owners, &device->qps, answer->port) ||
		     add_owners(owners, &device->ids, answer->port)))
			return -ENOMEM;
	return 0;
}

void drift_trace(struct trace *trace, const struct rdmamap_answer *answer, int32_t hole,
		 const owner_list *candidates, const char *failure)
{
	if (!candidates->count && !failure)
		return;

	struct buffer *text = trace_add(trace, "drift", "", true);

	buffer_printf(
		text,
		"entry %d is empty, so the index may have drifted to %d while that was held; ",
		hole, answer->gid_index);
	if (failure) {
		buffer_add_text(text, failure);
		return;
	}
	for (size_t i = 0; i < candidates->count && i < MAX_NAMED; i++)
		buffer_printf(text, "%s%s", i ? ", " : "candidates: ",
			      RESOURCE_OWNER_TEXT(&candidates->items[i]));
	if (candidates->count > MAX_NAMED)
		buffer_printf(text, " and %zu more, which --json lists",
			      candidates->count - MAX_NAMED);
}
