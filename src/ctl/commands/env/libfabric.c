/* SPDX-License-Identifier: BSD-2-Clause */
/* libfabric's verbs provider: rdma_cm on a netdev for most endpoints, a GID for datagrams. */
#include <stdlib.h>
#include <strings.h>

#include "ctl/commands/env/plan.h"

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
			buffer_printf(
				&plan->notes,
				"libfabric matches %s as a prefix, so it still offers datagram "
				"endpoints on %s.\n",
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

/* Utility providers, whose names begin with ofi_, run above a core one and rule none out. */
static bool allows_verbs(const char *providers)
{
	const bool negated = *providers == '^';
	bool names_core = false;

	for (const char *at = providers + negated; *at; at += *at != '\0') {
		const size_t length = strcspn(at, ",;");

		if (length == strlen("verbs") && strncasecmp(at, "verbs", length) == 0)
			return !negated;
		names_core |= strncasecmp(at, "ofi_", strlen("ofi_")) != 0;
		at += length;
	}
	return negated || !names_core;
}

void env_libfabric(struct env_plan *plan)
{
	const char *providers = getenv("FI_PROVIDER");

	if (providers && !allows_verbs(providers))
		env_refuse_inherited(plan, "FI_PROVIDER", "not use its verbs provider");

	struct buffer *list = env_add(plan, "FI_VERBS_IFACE");

	ARRAY_FOR_EACH(rail, plan->rails) {
		check_address(plan, rail->answer);
		check_gid_type(plan, rail);
		env_list_name(plan, list, interface_of(rail->answer));
	}
	if (plan->rails.count > 1)
		buffer_add_text(&plan->notes, "A list of netdevs needs libfabric 2.6 or later; "
					      "earlier releases then find none.\n");
	list = env_add(plan, "FI_VERBS_DEVICE_NAME");
	ARRAY_FOR_EACH(rail, plan->rails) {
		env_list_name(plan, list, rail->answer->device);
		note_namesakes(plan, rail->answer->device);
	}
	env_set(plan, "FI_VERBS_GID_IDX", "%d",
		env_pin(plan, NULL, MAX_GID_INDEX, "Ask for fewer ports."));
}
