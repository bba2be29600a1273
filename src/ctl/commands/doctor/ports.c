/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether there are ports, whether they are up, and what MTU they get. */
#include <stdlib.h>

#include "ctl/commands/doctor/context.h"
#include "diag/fix.h"
#include "util/text.h"

/* Whether a netdev that may lead to a port is excluded. */
static bool excludes_rdma_netdev(const struct doctor *doctor)
{
	LOOKUP_FOR_EACH(answer, doctor->map, &lookup_everything) {
		const struct host_link *link = host_find_link(doctor->host, answer->ifindex);

		if (link && answer_reason(answer) == REASON_EXCLUDED &&
		    (stack_first_path(&doctor->stack, link) ||
		     stack_leaves_namespace(&doctor->stack, link)))
			return true;
	}
	return false;
}

static void check_presence(struct doctor *doctor)
{
	ARRAY_FOR_EACH(port, doctor->ports)
		if (port->is_ours)
			return;

	struct finding *finding =
		finding_add(&doctor->findings, "no-rdma-device", SEVERITY_ERROR, "this namespace");

	if (!doctor->host->devices.count) {
		buffer_add_text(&finding->evidence, "It sees no RDMA device.");
		buffer_add_text(&finding->fix,
				"On a host, load the card's RDMA driver, such as mlx5_ib. In a "
				"container, give it a macvlan or a VF of an RDMA netdev, and that "
				"netdev's RDMA device.");
	} else if (!doctor->ports.count || excludes_rdma_netdev(doctor)) {
		buffer_add_text(&finding->evidence,
				"The configuration excludes each RDMA port or netdev.");
		buffer_add_text(&finding->fix,
				"See exclude-devices and exclude-netdevs in rdma-mapd.conf(5).");
	} else {
		buffer_printf(
			&finding->evidence,
			"%s is listed, but no netdev here is stacked on an RDMA port, so rdma_cm "
			"answers ENODEV.",
			doctor->ports.items[0].device->name);
		buffer_add_text(&finding->fix,
				"Give this namespace a macvlan or a VF of an RDMA netdev.");
		fix_namespace(&finding->commands);
	}
}

/* Some drivers leave the port active when its netdev goes down. IPoIB may well be unused. */
static const struct host_link *dead_netdev(const struct doctor_port *port)
{
	if (!port->own || port->port->transport == RDMAMAP_TRANSPORT_IB ||
	    port->own->state != RDMAMAP_STATE_DOWN)
		return NULL;
	return port->own->link;
}

static void check_state(struct doctor *doctor, const struct doctor_port *port)
{
	const struct host_link *netdev = dead_netdev(port);

	if (!netdev && host_port_is_active(port->port))
		return;

	struct finding *finding = finding_add(
		&doctor->findings, "port-down",
		port->has_routable ? SEVERITY_ERROR : SEVERITY_WARNING, "%s", port->name);

	buffer_printf(&finding->evidence, "Its state is %s",
		      rdmamap_port_state_name(port->port->state));
	if (netdev)
		buffer_printf(&finding->evidence, ", and %s %s", netdev->name,
			      netdev->up ? "has no carrier" : "is set down");
	buffer_add_text(&finding->evidence, port->has_routable ? "." : ". No address is on it.");
	if (netdev && !netdev->up) {
		buffer_add_text(&finding->fix, "Bring the netdev up.");
		buffer_printf(&finding->commands, "ip link set dev %s up\n",
			      TEXT_WORD(netdev->name));
	} else if (port->port->state == RDMAMAP_PORT_INIT) {
		buffer_add_text(&finding->fix, "The link is up but not configured: start a subnet "
					       "manager, such as opensm.");
	} else {
		buffer_add_text(&finding->fix, "Check the cable and the switch.");
	}
	if (!port->has_routable && port->device->ports.count == 1)
		buffer_add_text(&finding->fix,
				" If the port is not meant to be used, name its device "
				"in exclude-devices; see rdma-mapd.conf(5).");
}

/* @limit is what the layers below @link allow. */
static void check_mtu(struct doctor *doctor, bool *reported, const struct host_link *link,
		      const char *port, int32_t limit)
{
	const int32_t lowered = roce_mtu_within(link->mtu, limit);

	if (lowered == limit || reported[link - doctor->host->links.items])
		return;
	reported[link - doctor->host->links.items] = true;

	const struct host_link *master = host_find_link(doctor->host, link->master);
	struct finding *finding = finding_add(&doctor->findings, "mtu-lowers-rdma-mtu",
					      SEVERITY_WARNING, "%s", link->name);

	buffer_printf(&finding->evidence,
		      "Its MTU of %d limits RDMA packets to %d bytes; %s could carry %d.",
		      link->mtu, lowered, port, limit);
	buffer_printf(&finding->fix,
		      "Raise the MTU to %jd or more, on the switches and the other hosts too.",
		      (intmax_t)limit + ROCE_OVERHEAD);
	/* A bond sets its members' MTU. */
	buffer_printf(&finding->commands, "ip link set dev %s mtu %jd\n",
		      TEXT_WORD(master && host_link_is(master, "bond") ? master->name : link->name),
		      (intmax_t)limit + ROCE_OVERHEAD);
}

static void check_mtus(struct doctor *doctor, bool *reported, const struct doctor_port *port)
{
	const struct host_port *below = port->port;
	int32_t limit = below->max_mtu;

	if (port->own) {
		check_mtu(doctor, reported, port->own->link, port->name, limit);
		limit = roce_mtu_within(port->own->link->mtu, limit);
	}
	ARRAY_FOR_EACH(each, doctor->routable) {
		const struct host_link *link = host_find_link(doctor->host, (*each)->ifindex);

		if (link && answer_is_active(*each) && answer_same_port(*each, port->best))
			check_mtu(doctor, reported, link, port->name, limit);
	}
}

void check_ports(struct doctor *doctor)
{
	bool *reported = calloc(doctor->host->links.count + 1, sizeof(*reported));

	doctor->findings.failed |= !reported;
	check_presence(doctor);
	ARRAY_FOR_EACH(port, doctor->ports) {
		if (port->is_ours)
			check_state(doctor, port);
		if (reported && port->has_routable && host_port_is_active(port->port) &&
		    port->port->transport == RDMAMAP_TRANSPORT_ROCE)
			check_mtus(doctor, reported, port);
	}
	free(reported);
}
