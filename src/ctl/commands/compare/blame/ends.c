/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Hosts and ports. One is a candidate if no path to it works, or none from it. It takes two
 * partners to tell it from a bad pair, and partners that work with others to tell it from them.
 */
#include "ctl/commands/compare/blame/chance.h"
#include "ctl/commands/compare/blame/stages.h"

#define UNRELIABLE_PARTNERS 3
#define UNRELIABLE_SHARE 4  /* one path in so many fails */
#define UNRELIABLE_FACTOR 3 /* and so many times as often as others on the rail */

static enum mesh_side opposite(enum mesh_side side)
{
	return side == MESH_FROM ? MESH_TO : MESH_FROM;
}

static const struct mesh_counts *counts_at(const struct mesh *mesh, const struct mesh_path *path,
					   enum mesh_side side, bool hosts)
{
	const struct mesh_end *end = mesh_end_of(mesh, path, side);

	return hosts || end->is_no_rail ? &mesh->hosts.items[end->host].counts : &end->counts;
}

/* With @lenient, a partner that works the other way counts against what works neither way. */
static void observe_side(struct analysis *analysis, struct mesh_path *path, enum mesh_side side,
			 bool hosts, bool lenient)
{
	const struct mesh *mesh = analysis->mesh;
	const enum mesh_side far = opposite(side);
	const struct mesh_end *end = mesh_end_of(mesh, path, side);
	const struct mesh_counts *own = counts_at(mesh, path, side, hosts);
	const struct mesh_counts *other = counts_at(mesh, path, far, hosts);

	if (own->working[side] || (!hosts && end->is_no_rail))
		return;
	analysis_observe(
		analysis,
		(struct observation){
			.candidate = hosts ? end->host : path->ends[side],
			.partner = hosts ? mesh_end_of(mesh, path, far)->host : path->ends[far],
			.path = path,
			.partner_works = other->working[far] ||
					 (lenient && !mesh_working(own) && mesh_working(other)),
		});
}

static void observe_all(struct analysis *analysis, bool hosts, bool lenient)
{
	ARRAY_FOR_EACH(path, analysis->open) {
		observe_side(analysis, *path, MESH_FROM, hosts, lenient);
		observe_side(analysis, *path, MESH_TO, hosts, lenient);
	}
}

static bool is_sure(const struct observation *all, size_t count)
{
	return observations_count_partners(all, count, true) > 1;
}

static bool is_likely(const struct observation *all, size_t count)
{
	return observations_count_partners(all, count, true) &&
	       observations_count_partners(all, count, false) > 1;
}

static bool is_unreachable(const struct mesh_counts *counts)
{
	return counts->failing[MESH_TO] && !counts->working[MESH_TO];
}

/* The paths of each direction in which none works. */
static size_t count_dead_direction(const struct mesh_counts *counts)
{
	size_t paths = 0;

	for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++)
		paths += counts->working[side] ? 0 : counts->failing[side];
	return paths;
}

/* A single port is named as such, unless it is all that is known of a host that is silent. */
static bool is_whole_host(const struct mesh *mesh, const struct observation *all, size_t count)
{
	const struct mesh_host *host = &mesh->hosts.items[all->candidate];
	size_t port = MESH_NONE;

	for (size_t i = 0; i < count; i++)
		for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++) {
			const struct mesh_end *end = mesh_end_of(mesh, all[i].path, side);

			if (end->host != all->candidate || end->is_no_rail)
				continue;
			if (port != MESH_NONE && port != end->port_end)
				return true;
			port = end->port_end;
		}
	return !host->has_result && !host->is_nameless &&
	       mesh->ends.items[host->first_end].next == MESH_NONE;
}

static void add_fault_of_host(struct analysis *analysis, const struct observation *all,
			      size_t count)
{
	const struct mesh_counts *counts = &analysis->mesh->hosts.items[all->candidate].counts;

	if (is_whole_host(analysis->mesh, all, count) &&
	    !chance_explains(analysis->mesh, MESH_NONE, count_dead_direction(counts),
			     analysis->mesh->hosts.count))
		analysis_add_fault(analysis,
				   is_unreachable(counts) ? FAULT_HOST_UNREACHABLE
							  : FAULT_HOST_REACHES_NONE,
				   all->candidate, all, count);
}

static void check_sure_host(struct analysis *analysis, const struct observation *all, size_t count)
{
	if (is_sure(all, count))
		add_fault_of_host(analysis, all, count);
}

static void check_likely_host(struct analysis *analysis, const struct observation *all,
			      size_t count)
{
	if (is_likely(all, count))
		add_fault_of_host(analysis, all, count);
}

void blame_hosts(struct analysis *analysis)
{
	observe_all(analysis, true, false);
	analysis_evaluate(analysis, check_sure_host);
	observe_all(analysis, true, true);
	analysis_evaluate(analysis, check_likely_host);
}

static void add_fault_of_port(struct analysis *analysis, const struct observation *all,
			      size_t count)
{
	const struct mesh *mesh = analysis->mesh;
	const struct mesh_end *end = &mesh->ends.items[all->candidate];

	if (!chance_explains(mesh, end->rail, count_dead_direction(&end->counts),
			     mesh->hosts.count))
		analysis_add_fault(analysis,
				   is_unreachable(&end->counts) ? FAULT_PORT_UNREACHABLE
								: FAULT_PORT_REACHES_NONE,
				   all->candidate, all, count);
}

static void check_sure_port(struct analysis *analysis, const struct observation *all, size_t count)
{
	if (is_sure(all, count))
		add_fault_of_port(analysis, all, count);
}

static void check_likely_port(struct analysis *analysis, const struct observation *all,
			      size_t count)
{
	if (is_likely(all, count))
		add_fault_of_port(analysis, all, count);
}

void blame_ports(struct analysis *analysis)
{
	observe_all(analysis, false, false);
	analysis_evaluate(analysis, check_sure_port);
	observe_all(analysis, false, true);
	analysis_evaluate(analysis, check_likely_port);
}

static bool is_hub(struct mesh *mesh, const struct observation *all, size_t count, bool hosts)
{
	size_t tried = 0;

	for (size_t i = 0; i < count; i++) {
		const struct mesh_counts *partner =
			hosts ? &mesh->hosts.items[all[i].partner].counts
			      : &mesh->ends.items[all[i].partner].counts;

		if (!i || all[i].partner != all[i - 1].partner)
			tried += mesh_tried(partner, MESH_FROM) + mesh_tried(partner, MESH_TO);
	}
	return tried == count && observations_spread(mesh, all, count, false).hosts > 2;
}

static void check_hub_host(struct analysis *analysis, const struct observation *all, size_t count)
{
	if (is_unreachable(&analysis->mesh->hosts.items[all->candidate].counts) &&
	    is_hub(analysis->mesh, all, count, true))
		add_fault_of_host(analysis, all, count);
}

static void check_hub_port(struct analysis *analysis, const struct observation *all, size_t count)
{
	const struct mesh *mesh = analysis->mesh;

	if ((mesh->failures < mesh->paths.count ||
	     is_unreachable(&mesh->ends.items[all->candidate].counts)) &&
	    is_hub(analysis->mesh, all, count, false))
		add_fault_of_port(analysis, all, count);
}

void blame_hubs(struct analysis *analysis)
{
	const size_t first = analysis->faults.count;

	observe_all(analysis, true, false);
	analysis_evaluate(analysis, check_hub_host);
	observe_all(analysis, false, false);
	analysis_evaluate(analysis, check_hub_port);
	for (size_t i = first; i < analysis->faults.count; i++)
		analysis->faults.items[i].is_only_partner = true;
}

static void check_unreliable(struct analysis *analysis, const struct observation *all, size_t count)
{
	const struct mesh_end *end = &analysis->mesh->ends.items[all->candidate];
	const size_t tried =
		mesh_tried(&end->counts, MESH_FROM) + mesh_tried(&end->counts, MESH_TO);
	const double usual = chance_of_failure(analysis->mesh, end->rail) * (double)tried;
	const size_t partners = observations_count_partners(all, count, true);

	if (partners >= UNRELIABLE_PARTNERS &&
	    !chance_explains(analysis->mesh, end->rail, partners, analysis->mesh->hosts.count) &&
	    UNRELIABLE_SHARE * count >= tried && (double)count >= UNRELIABLE_FACTOR * usual)
		analysis_add_fault(analysis, FAULT_PORT_UNRELIABLE, all->candidate, all, count);
}

/* A partner counts as working if this pair's two directions can be all of its open failures. */
void blame_unreliable_ports(struct analysis *analysis)
{
	struct mesh *mesh = analysis->mesh;
	size_t *open = calloc(mesh->ends.count + 1, sizeof(*open));

	mesh->failed |= !open;
	if (!open)
		return;
	ARRAY_FOR_EACH(path, analysis->open) {
		open[(*path)->ends[MESH_FROM]]++;
		open[(*path)->ends[MESH_TO]]++;
	}
	ARRAY_FOR_EACH(path, analysis->open)
		for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++) {
			const size_t partner = (*path)->ends[opposite(side)];
			const bool working = open[partner] <= 2 &&
					     mesh_working(&mesh->ends.items[partner].counts);

			analysis_observe(analysis, (struct observation){ (*path)->ends[side],
									 partner, *path, working });
		}
	analysis_evaluate(analysis, check_unreliable);
	free(open);
}
