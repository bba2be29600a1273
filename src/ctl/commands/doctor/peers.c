/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Which ports are meant to be alike. No host can see its fabrics, and a GPU node's ports for
 * storage and management rightly differ from its rails. So ports are peers if they share an IP
 * subnet, or if their cards are of one model and nothing shows that they are on different fabrics.
 */
#include "ctl/commands/doctor/context.h"

static size_t count_on_card(const struct host *host, const struct host_device *device)
{
	size_t count = 0;

	ARRAY_FOR_EACH(other, host->devices)
		count += !other->management_only && !other->physfn[0] &&
			 host_same_card(device->pci, other->pci);
	return count;
}

bool doctor_same_model(const struct host *host, const struct host_device *a,
		       const struct host_device *b)
{
	if (a->function != b->function || a->pci_device_id != b->pci_device_id ||
	    strcmp(a->board_id, b->board_id) != 0)
		return false;
	return a->board_id[0] || a->physfn[0] || count_on_card(host, a) == count_on_card(host, b);
}

static bool same_fabric(const struct host *host, const struct doctor_port *a,
			const struct doctor_port *b)
{
	if (a->port->transport != RDMAMAP_TRANSPORT_IB)
		return host_holds_default_route(host, a->best->ifindex, b->best->family) ==
		       host_holds_default_route(host, b->best->ifindex, b->best->family);
	return host_port_subnet_prefix(a->port) == host_port_subnet_prefix(b->port) &&
	       a->port->sm_lid == b->port->sm_lid &&
	       !((a->best->pkey ^ b->best->pkey) & PKEY_PARTITION);
}

bool doctor_share_subnet(const struct doctor_port *a, const struct doctor_port *b)
{
	const struct ip_address ours = answer_address(a->best);
	const struct ip_address theirs = answer_address(b->best);

	return answer_is_routable(a->best) && answer_is_routable(b->best) &&
	       ip_in_subnet(&ours, &theirs, b->best->prefix_len);
}

bool doctor_is_peer(const struct doctor *doctor, const struct doctor_port *port,
		    const struct doctor_port *rail)
{
	if (port == rail || !doctor_is_rail(rail) || port->port->transport != rail->port->transport)
		return false;
	return doctor_share_subnet(port, rail) ||
	       (doctor_same_model(doctor->host, port->device, rail->device) &&
		same_fabric(doctor->host, port, rail));
}

bool doctor_has_peer(const struct doctor *doctor, const struct doctor_port *port)
{
	ARRAY_FOR_EACH(rail, doctor->ports)
		if (doctor_is_peer(doctor, port, rail))
			return true;
	return false;
}
