/* SPDX-License-Identifier: BSD-2-Clause */
/* Addresses that are on a port and cannot be used there, and those that are on two netdevs. */

#include "ctl/commands/doctor/context.h"
#include "diag/trace.h"
#include "snapshot/why.h"
#include "util/text.h"

struct problem {
	const char *reason; /* of the address's best answer */
	const char *id;
	const char *fix;
};

static const struct problem problems[] = {
	{ REASON_NETDEV_DOWN, "netdev-down", "Bring the netdev up." },
	{ REASON_NO_CARRIER, "netdev-down", "Find why the netdev has no carrier." },
	{ REASON_NO_GID, "address-without-gid", "Remove the address and add it again." },
	{ REASON_GID_TABLE_FULL, "address-without-gid",
	  "Make room in the GID table, then remove the address and add it again." },
	{ REASON_GID_AMBIGUOUS, "gid-ambiguous",
	  "Another namespace has the same address, netdev name and ifindex. Change one of them." },
	{ REASON_DUPLICATE, "duplicate-address", "Give this host or the other another address." },
	{ REASON_IWARP_STACKED, "iwarp-stacked",
	  "Put the address on the iWARP port's own netdev or on a VLAN of it, not on a bond, a "
	  "bridge or a macvlan." },
	{ REASON_BIND_REFUSED, "bind-refused",
	  "Keep one iWARP device for the netdev and its VLANs. If its MAC has changed, make the "
	  "device again." },
	{ REASON_NO_PKEY, "pkey-missing",
	  "Add the port to that partition in the subnet manager, or remove the netdev." },
};

/* The finding port-down speaks for what is stacked on a dead port. */
static bool is_on_dead_port(const struct doctor *doctor, const struct rdmamap_answer *answer)
{
	ARRAY_FOR_EACH(port, doctor->ports)
		if (answer_same_port(answer, port->best))
			return answer->port_state == RDMAMAP_PORT_DOWN ||
			       (answer->transport != RDMAMAP_TRANSPORT_IB && port->own &&
				port->own->state == RDMAMAP_STATE_DOWN);
	return false;
}

static bool has_problem(const struct doctor *doctor, const struct rdmamap_answer *answer,
			const struct problem *problem)
{
	if (strcmp(answer->reason, problem->reason) != 0)
		return false;

	const struct host_link *link = host_find_link(doctor->host, answer->ifindex);
	struct lookup lookup = doctor_same_address(answer);

	lookup.filter.ifindex = answer->ifindex;
	return link && lookup_anything(doctor->map, &lookup) == answer &&
	       (answer->state != RDMAMAP_STATE_DOWN || !is_on_dead_port(doctor, answer)) &&
	       (stack_first_path(&doctor->stack, link) ||
		stack_leaves_namespace(&doctor->stack, link) || answer->device[0]);
}

static void report(struct doctor *doctor, const struct problem *problem,
		   const struct rdmamap_answer *answer, size_t others)
{
	struct finding *finding =
		finding_add(&doctor->findings, problem->id, SEVERITY_ERROR, "%s", answer->netdev);
	struct trace trace = { 0 };
	const char *separator = ": ";

	trace_answer(&trace, &doctor->stack, answer);
	buffer_printf(&finding->evidence, "RDMA cannot use %s",
		      answer->address[0] ? answer->address : answer->netdev);
	ARRAY_FOR_EACH(step, trace.steps)
		if (!step->ok) {
			buffer_printf(&finding->evidence, "%s%s", separator,
				      buffer_text(&step->text));
			separator = "; ";
		}
	buffer_add_text(&finding->evidence, ".");
	if (others)
		buffer_printf(&finding->evidence, " The same goes for %zu more of its addresses.",
			      others);
	buffer_add_text(&finding->fix, problem->fix);
	buffer_add_text(&finding->commands, buffer_text(&trace.commands));
	doctor->findings.failed |= trace_failed(&trace);
	trace_free(&trace);
}

static void check_netdev(struct doctor *doctor, const struct host_link *link,
			 const struct problem *problem)
{
	const struct lookup lookup = {
		.filter = { .netdev = link->name, .flags = RDMAMAP_ANY_STATE | RDMAMAP_UNMAPPED }
	};
	/* A child in a missing partition gets no carrier, and so perhaps never an address. */
	const bool bare_counts = strcmp(problem->reason, REASON_NO_PKEY) == 0 && link->up;
	struct lookup_cursor cursor = lookup_start(doctor->map, &lookup);
	const struct rdmamap_answer *first = NULL;
	size_t count = 0;

	for (const struct rdmamap_answer *answer; (answer = lookup_next(&cursor));)
		if ((bare_counts || answer_is_routable(answer)) &&
		    has_problem(doctor, answer, problem) && count++ == 0)
			first = answer;
	if (first)
		report(doctor, problem, first, count - 1);
}

static void check_twins(struct doctor *doctor, const struct rdmamap_answer *answer)
{
	const struct lookup lookup = doctor_same_address(answer);
	const struct ip_address ours = answer_address(answer);

	if (lookup_anything(doctor->map, &lookup) != answer)
		return;

	struct finding *finding = finding_add(&doctor->findings, "address-on-two-netdevs",
					      SEVERITY_WARNING, "%s", answer->address);

	buffer_printf(&finding->evidence, "It is on %s", answer->netdev);
	ARRAY_FOR_EACH(address, doctor->host->addresses) {
		const struct host_link *link = host_find_link(doctor->host, address->ifindex);

		if (!link || link->ifindex == answer->ifindex ||
		    !ip_equal(&address->address, &ours))
			continue;
		buffer_printf(&finding->evidence, " and on %s", link->name);
		buffer_printf(&finding->commands, "ip address del %s/%d dev %s\n", answer->address,
			      address->prefix_len, TEXT_WORD(link->name));
	}
	buffer_add_text(&finding->evidence,
			", so a program that goes by the address alone may take "
			"the wrong netdev's GID.");
	buffer_printf(&finding->fix,
		      "Keep it on one netdev, or name that one: rdma-mapctl env CONSUMER %s "
		      "--netdev %s",
		      answer->address, TEXT_WORD(answer->netdev));
}

void check_addresses(struct doctor *doctor)
{
	for (size_t i = 0; i < ARRAY_SIZE(problems); i++)
		ARRAY_FOR_EACH(link, doctor->host->links)
			check_netdev(doctor, link, &problems[i]);
	ARRAY_FOR_EACH(each, doctor->routable)
		if ((*each)->ambiguous && (*each)->device[0])
			check_twins(doctor, *each);
}
