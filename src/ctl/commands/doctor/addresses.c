/* SPDX-License-Identifier: BSD-2-Clause */
/* Addresses that are on a port and cannot be used there, and those that are on two netdevs. */

#include "ctl/commands/doctor/context.h"
#include "diag/fix.h"
#include "diag/trace.h"
#include "util/text.h"

static const char *const finding_ids[REASONS] = {
#define ANSWER_REASON(symbol, name, finding, ...) [symbol] = (finding),
#define REASON(symbol, name)
#include "snapshot/reasons.def"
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
			enum reason problem)
{
	if (answer_reason(answer) != problem || doctor_full_table_of(doctor, answer))
		return false;

	const struct host_link *link = host_find_link(doctor->host, answer->ifindex);
	const struct stack_path *path = link ? stack_best_path(doctor->stack, link) : NULL;
	struct lookup lookup = doctor_same_address(answer);

	lookup.filter.ifindex = answer->ifindex;
	return link && lookup_anything(doctor->map, &lookup) == answer &&
	       (answer->state != RDMAMAP_STATE_DOWN || !is_on_dead_port(doctor, answer)) &&
	       ((path && !path->excluded) || stack_leaves_namespace(doctor->stack, link) ||
		answer->device[0]);
}

static void report(struct doctor *doctor, enum reason problem, const struct rdmamap_answer *answer,
		   size_t others)
{
	struct finding *finding = finding_add(&doctor->findings, finding_ids[problem],
					      SEVERITY_ERROR, "%s", answer->netdev);
	const struct rail_port *port = survey_find(doctor->survey, &doctor->ports, answer);
	struct trace trace = { 0 };
	struct rdmamap_why fix;
	const char *separator = ": ";

	trace_answer(&trace, doctor->stack, answer);
	buffer_printf(&finding->evidence, "RDMA cannot use %s",
		      answer->address[0] ? answer->address : answer->netdev);
	ARRAY_FOR_EACH(step, trace.steps)
		if (!step->ok) {
			buffer_printf(&finding->evidence, "%s%s", separator,
				      buffer_text(&step->text));
			separator = "; ";
			/* The lowest step that fails is the cause for all that is stacked on it. */
			buffer_clear(&finding->cause);
			buffer_printf(&finding->cause, "%s %s", step->kind, step->name);
		}
	buffer_add_text(&finding->evidence, ".");
	if (others)
		buffer_printf(&finding->evidence, " The same goes for %zu more of its addresses.",
			      others);
	why_of_answer_fix(&fix, answer);
	buffer_add_text(&finding->fix, fix.message);
	/* No command brings a carrier back. */
	if (problem != REASON_NO_CARRIER)
		buffer_add_text(&finding->commands, buffer_text(&trace.commands));
	doctor_tell_if_lost(doctor, finding, port ? port->name : answer->netdev);
	doctor->findings.failed |= trace_failed(&trace);
	trace_free(&trace);
}

static void check_netdev(struct doctor *doctor, const struct host_link *link, enum reason problem)
{
	const struct lookup lookup = lookup_of_netdev(link->name);
	/* A child in a missing partition gets no carrier, and so perhaps never an address. */
	const bool bare_counts = problem == REASON_NO_PKEY && link->up;
	const struct rdmamap_answer *first = NULL;
	size_t count = 0;

	LOOKUP_FOR_EACH(answer, doctor->map, &lookup)
		if ((bare_counts || answer_is_routable(answer)) &&
		    has_problem(doctor, answer, problem) && count++ == 0)
			first = answer;
	if (first)
		report(doctor, problem, first, count - 1);
}

/* Whether @link is on another port than @answer, and that has no other address. */
static bool is_last_of_other_port(const struct doctor *doctor, const struct host_link *link,
				  const struct rdmamap_answer *answer)
{
	const struct stack_path *path = stack_best_path(doctor->stack, link);

	if (!path || host_port_works_without_address(path->port))
		return false;
	ARRAY_FOR_EACH(each, doctor->routable)
		if ((*each)->ibdev_index == path->device->index &&
		    (*each)->port == path->port->number &&
		    ((*each)->ifindex != link->ifindex ||
		     strcmp((*each)->address, answer->address) != 0))
			return false;
	return true;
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
		if (is_last_of_other_port(doctor, link, answer))
			fix_missing_address(&finding->commands, doctor->host, link);
	}
	buffer_add_text(&finding->evidence,
			", so a program that goes by the address alone may take "
			"the wrong netdev's GID.");
	buffer_printf(&finding->fix,
		      "Keep it on one netdev, or give env and exec the option --netdev with %s.",
		      answer->netdev);
}

void check_addresses(struct doctor *doctor)
{
	for (enum reason reason = REASON_NONE; reason < REASONS; reason++)
		if (finding_ids[reason] && *finding_ids[reason])
			ARRAY_FOR_EACH(link, doctor->host->links)
				check_netdev(doctor, link, reason);
	ARRAY_FOR_EACH(each, doctor->routable)
		if ((*each)->ambiguous && (*each)->device[0])
			check_twins(doctor, *each);
}
