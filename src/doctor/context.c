/* SPDX-License-Identifier: BSD-2-Clause */
/* The helpers that several files of doctor's rules share. */
#include "doctor/context.h"

static int compare_with_name(const void *lost, const void *name)
{
	return strcmp(((const struct lost_rail *)lost)->name, name);
}

static int compare_names(const void *a, const void *b)
{
	return compare_with_name(a, ((const struct lost_rail *)b)->name);
}

struct lost_rail *doctor_find_lost(const struct doctor *doctor, const char *name)
{
	struct sorted found = sorted_find(doctor->lost_by_name, name, compare_with_name);

	return sorted_take(&found);
}

int doctor_sort_lost(struct doctor *doctor)
{
	size_t kept = 0;

	if (SORTED_BUILD(&doctor->lost_by_name, doctor->lost, NULL, compare_names))
		return -ENOMEM;
	ARRAY_FOR_EACH(lost, doctor->lost)
		lost->is_repeated = doctor_find_lost(doctor, lost->name) != lost;
	sorted_free(&doctor->lost_by_name);
	ARRAY_FOR_EACH(lost, doctor->lost)
		if (!lost->is_repeated)
			doctor->lost.items[kept++] = *lost;
	doctor->lost.count = kept;
	return SORTED_BUILD(&doctor->lost_by_name, doctor->lost, NULL, compare_names);
}

void doctor_mark_if_lost(struct doctor *doctor, struct finding *finding, const char *name)
{
	struct lost_rail *lost = doctor_find_lost(doctor, name);

	if (!lost)
		return;
	/*
	 * A site may ignore port-down for its idle ports. A lost rail must then still be reported.
	 */
	lost->is_reported |= finding != &doctor->findings->spare;
	finding->severity = SEVERITY_ERROR;
	buffer_add_text(&finding->cause, " of a rail");
	buffer_add_text(
		&finding->evidence,
		" It is one of the rails, so exec refuses any job that needs it (rail-down).");
	if (doctor->rails.is_declared)
		buffer_add_text(
			&finding->fix,
			" If it is not meant to be a rail, correct [rails] in rdma-mapd.conf.");
	else
		buffer_add_text(&finding->fix,
				" If it is not meant to be a rail, add it to exclude-devices or "
				"declare the rails; see rdma-mapd.conf(5).");
}

bool doctor_share_subnet(const struct rail_port *a, const struct rail_port *b)
{
	const struct ip_address ours = answer_address(a->best);

	return answer_is_routable(a->best) && answer_is_routable(b->best) &&
	       answer_subnet_has(b->best, &ours);
}

/* A GPU node's ports for storage and management rightly differ from its rails. */
bool doctor_is_peer(const struct rail_port *port, const struct rail_port *other)
{
	if (port == other || !port_works(other) || port->kind != other->kind)
		return false;

	const bool is_set_apart =
		port->fabric && port->fabric == other->fabric && port->role != other->role;

	return (!is_set_apart && port_is_like(port, other) && port_shares_network(port, other)) ||
	       doctor_share_subnet(port, other);
}

static bool works(const void *port)
{
	return port_works(port);
}

struct sorted doctor_rank(struct doctor *doctor, sorted_order order)
{
	struct sorted ranking;

	doctor->findings->failed |= SORTED_BUILD(&ranking, doctor->ports, works, order) != 0;
	return ranking;
}

const struct rail_port *doctor_best_peer(struct sorted ranking, const struct rail_port *port,
					 sorted_order order)
{
	for (const struct rail_port *other;
	     (other = sorted_take(&ranking)) && order(other, port) < 0;)
		if (doctor_is_peer(port, other))
			return other;
	return port;
}

struct lookup doctor_same_address(const struct rdmamap_answer *answer)
{
	return (struct lookup){ .address = answer_address(answer),
				.filter.flags = LOOKUP_EVERYTHING };
}
