/* SPDX-License-Identifier: BSD-2-Clause */
/* Rules about addresses that RDMA cannot use, and about the GID tables of RoCE ports. */
#include "diag/fix.h"
#include "diag/trace.h"
#include "doctor/context.h"
#include "util/text.h"

#define NEARLY_FULL_PERCENT 80

static const char *const finding_ids[REASONS] = {
#define ANSWER_REASON(symbol, name, finding, ...) [symbol] = (finding),
#define REASON(symbol, name)
#include "snapshot/reasons.def"
};

/* Returns the port whose full GID table is the reason that @answer has no GID, or NULL. */
static const struct rail_port *full_table_of(const struct doctor *doctor,
					     const struct rdmamap_answer *answer)
{
	const struct host_link *link = host_find_link(doctor->host, answer->ifindex);

	if (!link || answer_reason(answer) != REASON_GID_TABLE_FULL)
		return NULL;
	ARRAY_FOR_EACH(port, doctor->ports)
		if (port->is_ours && host_port_table_is_full(port->port) &&
		    (stack_find_path(doctor->stack, link, port->port) ||
		     stack_leaves_namespace(doctor->stack, link)))
			return port;
	return NULL;
}

/* What is stacked on a dead port is not reported, because port-down covers it. */
static bool is_on_dead_port(const struct doctor *doctor, const struct rdmamap_answer *answer)
{
	const struct rail_port *port =
		ports_find(&doctor->ports, answer->ibdev_index, answer->port);

	return port && (answer->port_state == RDMAMAP_PORT_DOWN ||
			(answer->transport != RDMAMAP_TRANSPORT_IB && port->own &&
			 port->own->state == RDMAMAP_STATE_DOWN));
}

static bool has_problem(const struct doctor *doctor, const struct rdmamap_answer *answer,
			enum reason problem)
{
	if (answer_reason(answer) != problem || full_table_of(doctor, answer))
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

static void report_address(struct doctor *doctor, enum reason problem,
			   const struct rdmamap_answer *answer, size_t others)
{
	struct finding *finding = doctor_add(doctor, SEVERITY_ERROR, "%s", answer->netdev);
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
			/*
			 * The lowest failing step is the cause, so that netdevs above it share one
			 * finding.
			 */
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
	doctor_mark_if_lost(doctor, finding, port ? port->name : answer->netdev);
	doctor->findings->failed |= trace_failed(&trace);
	trace_free(&trace);
}

static void check_netdev(struct doctor *doctor, const struct host_link *link, enum reason problem)
{
	const struct lookup lookup = lookup_of_netdev(link->name);
	/* An IPoIB child in a missing partition has no carrier, so it may never get an address. */
	const bool bare_counts = problem == REASON_NO_PKEY && link->up;
	const struct rdmamap_answer *first = NULL;
	size_t count = 0;

	LOOKUP_FOR_EACH(answer, doctor->map, &lookup)
		if ((bare_counts || answer_is_routable(answer)) &&
		    has_problem(doctor, answer, problem) && count++ == 0)
			first = answer;
	if (first)
		report_address(doctor, problem, first, count - 1);
}

/* Reports the addresses whose reason belongs to the running rule's id. */
void check_answers(struct doctor *doctor)
{
	for (enum reason reason = REASON_NONE; reason < REASONS; reason++)
		if (finding_ids[reason] && strcmp(finding_ids[reason], doctor->id) == 0)
			ARRAY_FOR_EACH(link, doctor->host->links)
				check_netdev(doctor, link, reason);
}

/* True if removing the address of @answer from @link would leave that link's port without one. */
static bool is_last_of_other_port(const struct doctor *doctor, const struct host_link *link,
				  const struct rdmamap_answer *answer)
{
	const struct stack_path *path = stack_best_path(doctor->stack, link);

	if (!path || host_port_works_without_address(path->port))
		return false;

	const struct lookup rows = { .filter = { .device = path->device->name,
						 .port = path->port->number,
						 .flags = RDMAMAP_ANY_STATE } };

	LOOKUP_FOR_EACH(other, doctor->map, &rows)
		if (answer_is_routable(other) && (other->ifindex != link->ifindex ||
						  strcmp(other->address, answer->address) != 0))
			return false;
	return true;
}

static void check_twins(struct doctor *doctor, const struct rdmamap_answer *answer)
{
	const struct lookup lookup = doctor_same_address(answer);
	const struct ip_address ours = answer_address(answer);

	if (lookup_anything(doctor->map, &lookup) != answer)
		return;

	struct finding *finding = doctor_add(doctor, SEVERITY_WARNING, "%s", answer->address);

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
			", so a program that looks only at the address may take "
			"the wrong netdev's GID.");
	buffer_printf(&finding->fix, "Keep it on one netdev, or run env and exec with --netdev %s.",
		      answer->netdev);
}

void check_shared_addresses(struct doctor *doctor)
{
	const struct lookup on_ports = { .filter.flags = RDMAMAP_ANY_STATE };

	LOOKUP_FOR_EACH(answer, doctor->map, &on_ports)
		if (answer->ambiguous && answer_is_routable(answer))
			check_twins(doctor, answer);
}

static bool is_our_roce(const struct rail_port *port)
{
	return port->is_ours && port->port->transport == RDMAMAP_TRANSPORT_ROCE;
}

/* A privileged container sees the host's ports, but none of their GIDs. */
void check_empty_table(struct doctor *doctor, const struct rail_port *port)
{
	if (port->kind != PORT_ROCE || port->is_ours || port->lacks_roce ||
	    port->port->gids.count || !host_port_is_active(port->port) ||
	    port->device->open_error[0] || !doctor->has_working_port)
		return;

	struct finding *finding = doctor_add(doctor, SEVERITY_NOTE, "%s", port->name);

	buffer_add_text(&finding->evidence,
			"It is active, but its GID table is empty in this network namespace. A "
			"program that tries every active port can fail to start, as UCX can.");
	buffer_add_text(&finding->fix, "Start jobs through rdma-mapctl exec, which lists only the "
				       "rails, or give the container only the rails' devices.");
}

/*
 * A host needs no address of its own on a port that its containers use. A port whose address got no
 * GID is left to address-without-gid, since a second address would not fix it.
 */
void check_link_local(struct doctor *doctor, const struct rail_port *port)
{
	if (!is_our_roce(port) || port->address || port->best->state == RDMAMAP_STATE_DOWN ||
	    port_is_lent(port))
		return;

	const struct host_link *link = host_find_link(doctor->host, port->best->ifindex);
	struct finding *finding =
		doctor_add(doctor, doctor->has_working_port ? SEVERITY_NOTE : SEVERITY_WARNING,
			   "%s", port->name);

	buffer_add_text(&finding->cause, "no address");
	buffer_printf(&finding->evidence,
		      "%s has only link-local GIDs there, which no router forwards. Programs that "
		      "take every active port will take this one too, and time out.",
		      port->best->netdev);
	buffer_add_text(&finding->fix,
			"Give it an address, or keep jobs off it with rdma-mapctl exec.");
	if (link)
		fix_missing_address(&finding->commands, doctor->host, link);
	doctor_mark_if_lost(doctor, finding, port->name);
}

static void name_addresses_without_gid(struct buffer *evidence, const struct doctor *doctor,
				       const struct rail_port *port)
{
	size_t count = 0;

	LOOKUP_FOR_EACH(answer, doctor->map, &lookup_everything)
		if (answer_is_routable(answer) && full_table_of(doctor, answer) == port &&
		    count++ == 0)
			buffer_printf(evidence, " RDMA cannot use %s on %s", answer->address,
				      answer->netdev);
	if (count > 1)
		buffer_printf(evidence, ", nor %zu more addresses", count - 1);
	buffer_add_text(evidence, count ? "." : "");
}

static struct finding *report_table(struct doctor *doctor, const struct rail_port *port,
				    enum severity severity)
{
	struct finding *finding = doctor_add(doctor, severity, "%s", port->name);

	buffer_printf(&finding->evidence,
		      "%zu of its %d GID entries are in use. When the table is full, a new address "
		      "gets no GID, and the kernel reports no error.",
		      port->port->gids.count, port->port->gid_table_size);
	buffer_add_text(&finding->fix, "Remove unused addresses, VLANs and macvlans, those of "
				       "containers too; \"rdma-mapctl compat "
				       "show_gids\" lists them. Turning IPv6 off on a netdev frees "
				       "its link-local entries. An address "
				       "that got no GID must then be removed and added again.");
	return finding;
}

void check_full_table(struct doctor *doctor, const struct rail_port *port)
{
	if (is_our_roce(port) && host_port_table_is_full(port->port))
		name_addresses_without_gid(&report_table(doctor, port, SEVERITY_ERROR)->evidence,
					   doctor, port);
}

void check_nearly_full_table(struct doctor *doctor, const struct rail_port *port)
{
	const int64_t size = port->port->gid_table_size;
	const int64_t used = (int64_t)port->port->gids.count;

	if (is_our_roce(port) && used < size && 100 * used >= NEARLY_FULL_PERCENT * size)
		report_table(doctor, port, SEVERITY_WARNING);
}

static bool has_gid_type(const struct host_port *port, int32_t type)
{
	ARRAY_FOR_EACH(entry, port->gids)
		if (entry->type == type)
			return true;
	return false;
}

/* True if the map prefers RoCE v2 on the port, and rdma_cm could use v1 there. */
static bool offers_both_versions(const struct rail_port *port)
{
	return is_our_roce(port) && port_works(port) &&
	       port->best->gid_type == RDMAMAP_GID_ROCE_V2 &&
	       has_gid_type(port->port, RDMAMAP_GID_ROCE_V1);
}

enum doctor_data needs_cm_gid_type(const struct doctor *doctor, const struct rail_port *port)
{
	(void)doctor;
	return offers_both_versions(port) && port->port->cm_gid_type == RDMAMAP_GID_NONE
		       ? DATA_MISSING
		       : DATA_ENOUGH;
}

void check_cm_gid_type(struct doctor *doctor, const struct rail_port *port)
{
	if (!offers_both_versions(port) || port->port->cm_gid_type != RDMAMAP_GID_ROCE_V1)
		return;

	struct finding *finding = doctor_add(doctor, SEVERITY_WARNING, "%s", port->name);

	buffer_add_text(&finding->evidence,
			"Its default_roce_mode is RoCE v1. Programs that connect through rdma_cm "
			"use v1, which no router forwards, while other programs use v2.");
	buffer_add_text(
		&finding->fix,
		"Set it to v2, and find what sets it at boot. For a fabric that is v1 throughout, "
		"see prefer-gid-type in rdma-mapd.conf(5).");
	buffer_printf(&finding->commands,
		      "echo 'RoCE v2' > /sys/kernel/config/rdma_cm/%s/ports/%d/default_roce_mode\n",
		      TEXT_WORD(port->device->name), port->port->number);
}

static bool works_on_roce(const struct rail_port *port)
{
	return port->kind == PORT_ROCE && port_works(port);
}

void check_gid_indices(struct doctor *doctor)
{
	const struct rail_port *first = NULL;
	bool differ = false;

	ARRAY_FOR_EACH(port, doctor->ports)
		if (works_on_roce(port)) {
			first = first ? first : port;
			differ |= port->best->gid_index != first->best->gid_index;
		}
	if (!differ)
		return;

	struct finding *finding = doctor_add(doctor, SEVERITY_NOTE, "RoCE ports");

	ARRAY_FOR_EACH(port, doctor->ports)
		if (works_on_roce(port))
			buffer_printf(buffer_next_item(&finding->evidence, ", "),
				      "%s has %s at index %d", port->name, port->best->address,
				      port->best->gid_index);
	buffer_add_text(&finding->evidence, ". No single GID index is right for all of them.");
	buffer_add_text(
		&finding->fix,
		"Do not pin an index; start jobs through rdma-mapctl exec. To make the indices "
		"equal, stop "
		"the jobs, then give each netdev the same kinds of address in the same order.");
}
