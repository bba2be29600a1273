/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Rules about ports and rails: whether there are any, whether they are up, and whether a job would
 * get enough.
 */
#include "diag/fix.h"
#include "doctor/context.h"
#include "rails/words.h"
#include "util/text.h"

/* True if the configuration excludes a netdev that may be stacked on an RDMA port. */
static bool excludes_rdma_netdev(const struct doctor *doctor)
{
	LOOKUP_FOR_EACH(answer, doctor->map, &lookup_everything) {
		const struct host_link *link = host_find_link(doctor->host, answer->ifindex);

		if (link && answer_reason(answer) == REASON_EXCLUDED &&
		    (stack_first_path(doctor->stack, link) ||
		     stack_leaves_namespace(doctor->stack, link)))
			return true;
	}
	return false;
}

static bool has_port(const struct doctor *doctor)
{
	ARRAY_FOR_EACH(port, doctor->ports)
		if (port->is_ours || port->lacks_roce)
			return true;
	return false;
}

void check_any_device(struct doctor *doctor)
{
	if (has_port(doctor))
		return;

	struct finding *finding = doctor_add(doctor, SEVERITY_ERROR, "this namespace");

	if (!doctor->host->devices.count) {
		buffer_add_text(&finding->evidence, "No RDMA device is visible here.");
		buffer_add_text(&finding->fix,
				"On a host, load the card's RDMA driver, such as mlx5_ib. Give a "
				"container a macvlan or a VF of an RDMA netdev, and that "
				"netdev's RDMA device.");
	} else if (!doctor->ports.count || excludes_rdma_netdev(doctor)) {
		buffer_add_text(&finding->evidence,
				"The configuration excludes every RDMA port or its netdev.");
		buffer_add_text(&finding->fix,
				"See exclude-devices and exclude-netdevs in rdma-mapd.conf(5).");
	} else {
		buffer_printf(&finding->evidence,
			      "%s is listed, but no netdev here is stacked on an RDMA port, so "
			      "rdma_cm fails with ENODEV.",
			      doctor->ports.items[0].device->name);
		buffer_add_text(&finding->fix,
				"Give this namespace a macvlan or a VF of an RDMA netdev.");
		fix_namespace(&finding->commands);
	}
}

/*
 * Returns the port's netdev if that is down. Some drivers leave the port active in that case. An
 * InfiniBand port does not need its IPoIB netdev.
 */
static const struct host_link *dead_netdev(const struct rail_port *port)
{
	if (!port->own || port->port->transport == RDMAMAP_TRANSPORT_IB ||
	    port->own->state != RDMAMAP_STATE_DOWN)
		return NULL;
	return port->own->link;
}

/* True if the port is idle on a host that works without it. */
static bool is_spare(const struct doctor *doctor, const struct rail_port *port)
{
	return port->role == ROLE_SPARE && !port->address &&
	       !doctor_find_lost(doctor, port->name) && doctor->has_working_port;
}

/* A link that never finishes training is not an unused port: it has a cable, which is bad. */
static enum severity severity_when_down(const struct doctor *doctor, const struct rail_port *port)
{
	const int32_t physical = port->port->phys_state;
	const bool has_link =
		port->port->state == RDMAMAP_PORT_INIT || port->port->state == RDMAMAP_PORT_ARMED;

	if (port->has_routable || doctor_find_lost(doctor, port->name))
		return SEVERITY_ERROR;
	if ((has_link && !is_spare(doctor, port)) || physical == HOST_PHYS_TRAINING ||
	    physical == HOST_PHYS_ERROR_RECOVERY || port_is_lent(port))
		return SEVERITY_WARNING;
	return SEVERITY_NOTE;
}

static void advise_on_state(struct finding *finding, const struct rail_port *port,
			    const struct host_link *netdev)
{
	const char *cause = "Check the cable and the switch.";

	if (finding->severity == SEVERITY_NOTE) {
		cause = "None is needed if it is a spare. If it is meant to be a rail, declare it "
			"with \"use\" or \"expect\" under [rails] in rdma-mapd.conf.";
	} else if (netdev && !netdev->up) {
		cause = "Bring the netdev up.";
		buffer_printf(&finding->commands, "ip link set dev %s up\n",
			      TEXT_WORD(netdev->name));
	} else if (port->port->state == RDMAMAP_PORT_INIT ||
		   port->port->state == RDMAMAP_PORT_ARMED) {
		cause = "The link is up but not configured: start a subnet manager, such as "
			"opensm.";
	}
	buffer_add_text(&finding->cause, cause);
	buffer_add_text(&finding->fix, cause);
	if (finding->severity == SEVERITY_WARNING)
		buffer_add_text(&finding->fix, " If the port is not meant to be used, add it to "
					       "exclude-devices; see rdma-mapd.conf(5).");
}

void check_port_state(struct doctor *doctor, const struct rail_port *port)
{
	const struct host_link *netdev = dead_netdev(port);

	if (!port->is_ours || (!netdev && host_port_is_active(port->port)))
		return;

	struct finding *finding =
		doctor_add(doctor, severity_when_down(doctor, port), "%s", port->name);

	buffer_printf(&finding->evidence, "Its state is %s",
		      rdmamap_port_state_name(port->port->state));
	if (netdev)
		buffer_printf(&finding->evidence, ", and %s %s", netdev->name,
			      netdev->up ? "has no carrier" : "is set down");
	else if (port->port->phys_state > 0)
		buffer_printf(&finding->evidence, ", and its physical state is %s",
			      host_phys_state_name(port->port->phys_state));
	buffer_add_text(&finding->evidence, port->has_routable ? "." : ". No address is on it.");
	advise_on_state(finding, port, netdev);
	doctor_mark_if_lost(doctor, finding, port->name);
}

/*
 * In switchdev mode, each representor has a port without RoCE. Only the first, the uplink, is
 * reported.
 */
static const struct rail_port *uplink_of(const struct doctor *doctor,
					 const struct host_device *device)
{
	ARRAY_FOR_EACH(port, doctor->ports)
		if (port->device == device && port->lacks_roce)
			return port;
	return NULL;
}

void check_roce_enabled(struct doctor *doctor, const struct rail_port *port)
{
	if (port->is_ours || !port->lacks_roce || port != uplink_of(doctor, port->device))
		return;

	const bool needed = !doctor->has_working_port || doctor_find_lost(doctor, port->name);

	if (!needed && !port->has_routable)
		return;

	struct finding *finding =
		doctor_add(doctor, needed ? SEVERITY_ERROR : SEVERITY_NOTE, "%s", port->name);
	struct rdmamap_why fix;

	why_of_answer_fix(&fix, port->best);
	buffer_add_text(&finding->cause, fix.message);
	buffer_printf(&finding->evidence,
		      "It has no GID table, so RDMA cannot use %s: RoCE is off, or the card is in "
		      "switchdev mode.",
		      port->best->netdev);
	buffer_add_text(&finding->fix, fix.message);
	fix_answer(&finding->commands, doctor->stack, port->best);
	doctor_mark_if_lost(doctor, finding, port->name);
}

static void report_lost(struct doctor *doctor, const struct lost_rail *lost)
{
	struct finding *finding = doctor_add(doctor, SEVERITY_ERROR, "%s", lost->name);

	buffer_add_text(&finding->cause, lost->why.reason);
	buffer_printf(&finding->evidence, "It does not work (%s).", lost->why.reason);
	buffer_add_text(&finding->fix, lost->why.message);
	if (lost->target[0]) {
		buffer_add_text(&finding->commands, "rdma-mapctl explain");
		rails_add_target(&finding->commands, lost->target);
		buffer_add_text(&finding->commands, "\n");
	}
	doctor_mark_if_lost(doctor, finding, lost->name);
}

void check_lost_rails(struct doctor *doctor)
{
	ARRAY_FOR_EACH(lost, doctor->lost)
		if (!lost->is_reported)
			report_lost(doctor, lost);
}

void check_any_port_works(struct doctor *doctor)
{
	const bool explained = findings_count(doctor->findings, SEVERITY_ERROR) ||
			       findings_count(doctor->findings, SEVERITY_WARNING);

	if (!explained && has_port(doctor) && !doctor->has_working_port) {
		struct finding *finding = doctor_add(doctor, SEVERITY_ERROR, "this namespace");

		buffer_add_text(&finding->evidence,
				"There are RDMA ports, but each one is down or has no address.");
		buffer_add_text(&finding->fix,
				"Cable a port, bring its netdev up and give it an "
				"address. rdma-mapctl show lists each port's state.");
	}
}

void check_rail_count(struct doctor *doctor)
{
	const int32_t expected = doctor->expected_rails;
	const struct rails *rails = &doctor->rails;

	if (expected ? rails->chosen.count >= (size_t)expected : rails->reason != REASON_TOO_FEW)
		return;

	struct finding *finding = doctor_add(doctor, SEVERITY_ERROR, "this namespace");

	buffer_printf(&finding->evidence, "%d working rails were expected, and it has %zu%s",
		      expected ? expected : doctor->host->rails.expect, rails->chosen.count,
		      rails->chosen.count ? ": " : "");
	ports_name_role(&finding->evidence, &rails->ports, ROLE_RAIL);
	buffer_add_text(&finding->evidence, ".");
	buffer_add_text(&finding->fix,
			"rdma-mapctl --brief shows the role of each port. A card that is missing "
			"there has lost its driver or left the PCI bus.");
}

void check_fabric_choice(struct doctor *doctor)
{
	if (doctor->rails.reason != REASON_AMBIGUOUS_FABRIC)
		return;

	struct finding *finding = doctor_add(doctor, SEVERITY_NOTE, "this namespace");

	buffer_add_text(&finding->evidence, doctor->rails.why.message);
	buffer_add_text(&finding->fix, "exec refuses to start a job until you choose. This prints "
				       "a command for each choice:");
	buffer_add_text(&finding->commands, "rdma-mapctl env CONSUMER\n");
}

void check_exclusions(struct doctor *doctor)
{
	const char *unused = doctor->unused_exclusions;

	if (!unused || !*unused)
		return;

	struct finding *finding = doctor_add(doctor, SEVERITY_NOTE, "rdma-mapd.conf");

	buffer_printf(&finding->evidence, "This exclusion matches nothing here: %s.", unused);
	buffer_add_text(&finding->fix, "If you meant to exclude a port, compare the pattern with "
				       "the names that rdma-mapctl show lists.");
}
