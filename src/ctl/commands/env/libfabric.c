/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libfabric. Its verbs provider uses rdma_cm on a netdev for most endpoints, and a GID for
 * datagrams. Its efa provider takes devices.
 */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "ctl/commands/env/plan.h"
#include "diag/partition.h"

#define MAX_GID_INDEX 255

/* getifaddrs() names an IPv4 address by its label. */
static const char *interface_of(const struct rdmamap_answer *answer)
{
	return answer->label[0] ? answer->label : answer->netdev;
}

static const struct host_address *first_address(const struct host *host,
						const struct rdmamap_answer *answer)
{
	const struct host_address *first = NULL;

	ARRAY_FOR_EACH(address, host->addresses) {
		const char *name = address->label[0] ? address->label : answer->netdev;

		if (address->ifindex != answer->ifindex || strcmp(name, interface_of(answer)) != 0)
			continue;
		if (address->address.family == AF_INET)
			return address;
		if (!first || ip_is_link_local(&first->address))
			first = address;
	}
	return first;
}

static void check_address(struct env_plan *plan, const struct rdmamap_answer *answer)
{
	const struct host_address *first = first_address(plan->host, answer);
	const struct ip_address ours = answer_address(answer);

	if (!ours.family)
		env_refuse(plan, REASON_NO_ADDRESS,
			   "libfabric finds a port by its address, and %s:%d has none. Give its "
			   "netdev one.",
			   answer->device, answer->port);
	else if (first && !ip_equal(&first->address, &ours))
		env_refuse(plan, REASON_OTHER_GID,
			   "libfabric is told a netdev, and offers %s on %s before %s. Give the "
			   "address a label, a VLAN or a macvlan of its own.",
			   IP_TEXT(&first->address), answer->netdev, answer->address);
}

static bool has_device(const struct env_plan *plan, const struct host_device *device)
{
	ARRAY_FOR_EACH(rail, plan->rails)
		if (rail->answer->ibdev_index == device->index)
			return true;
	return false;
}

static void note_namesakes(struct env_plan *plan, const char *name)
{
	ARRAY_FOR_EACH(device, plan->host->devices)
		if (strncasecmp(device->name, name, strlen(name)) == 0 && !has_device(plan, device))
			env_note(plan,
				 "libfabric matches %s as a prefix, so it still offers datagram "
				 "endpoints on %s.",
				 name, device->name);
}

static void check_gid_type(struct env_plan *plan, const struct rail *rail)
{
	if (rail->answer->gid_type != RDMAMAP_GID_ROCE_V1)
		return;
	ARRAY_FOR_EACH(entry, rail->port->gids)
		if (entry->type == RDMAMAP_GID_ROCE_V2)
			env_refuse(
				plan, REASON_OTHER_GID,
				"libfabric leaves the RoCE version to rdma_cm, which takes v2 on "
				"%s:%d unless default_roce_mode says otherwise. Ask for roce-v2.",
				rail->answer->device, rail->answer->port);
}

/* The netdev fixes the partition. A client may be meant to be a limited member; a job is not. */
static void check_partition(struct env_plan *plan, const struct rail *rail)
{
	const struct rdmamap_answer *answer = rail->answer;
	const struct host_pkey *own = partition_at(rail->port, answer->pkey_index);
	char text[sizeof(plan->why.message)];

	if (!rail->pkey || !own || partition_is_full(own) || !partition_is_full(rail->pkey))
		return;
	snprintf(text, sizeof(text),
		 "libfabric uses the partition of %s, in which %s:%d is a limited member and "
		 "reaches only full ones. Give an IPoIB child in 0x%04x an address.",
		 answer->netdev, answer->device, answer->port, (unsigned int)rail->pkey->pkey);
	if (plan->chooses)
		env_refuse(plan, REASON_NO_ADDRESS, "%s", text);
	else
		env_note(plan, "%s", text);
}

static bool leaves_out_efa(const struct env_plan *plan)
{
	ARRAY_FOR_EACH(device, plan->host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			if (port_kind_of(device, port) == PORT_EFA && !has_device(plan, device))
				return true;
	return false;
}

void env_set_efa(struct env_plan *plan)
{
	if (!predict_allows_provider("efa"))
		env_refuse_inherited(plan, "FI_PROVIDER", "use no RDMA port");
	env_set(plan, "FI_PROVIDER", "efa");

	struct buffer *list = env_add(plan, "FI_EFA_IFACE");

	ARRAY_FOR_EACH(rail, plan->rails)
		env_list_name(plan, list, rail->answer->device);
	if (leaves_out_efa(plan))
		env_note(plan, "FI_EFA_IFACE needs libfabric 2.0 or later; earlier releases offer "
			       "every EFA device.");
}

static void set_verbs(struct env_plan *plan)
{
	struct buffer *list = env_add(plan, "FI_VERBS_IFACE");

	ARRAY_FOR_EACH(rail, plan->rails) {
		check_address(plan, rail->answer);
		check_gid_type(plan, rail);
		check_partition(plan, rail);
		env_list_name(plan, list, interface_of(rail->answer));
	}
	if (plan->rails.count > 1)
		env_note(plan, "A list of netdevs needs libfabric 2.6 or later; "
			       "earlier releases then find none.");
	list = env_add(plan, "FI_VERBS_DEVICE_NAME");
	ARRAY_FOR_EACH(rail, plan->rails) {
		env_list_name(plan, list, rail->answer->device);
		note_namesakes(plan, rail->answer->device);
	}
	env_set(plan, "FI_VERBS_GID_IDX", "%d",
		env_pin(plan, NULL, MAX_GID_INDEX, "Ask for fewer ports."));
}

void env_libfabric(struct env_plan *plan)
{
	if (env_has(plan, rail_is_efa))
		env_set_efa(plan);
	else
		set_verbs(plan);
}
