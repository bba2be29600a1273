/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Infers culprits from the pattern of working and failed paths: unjoined or dead rails, a split
 * fabric, and dead or unreliable hosts and ports. A function with the argument @hosts works on
 * whole hosts if that is true, and on single ends if it is false.
 */
#include "cluster/analysis.h"

/* In a sparse sample, fewer failures than this may be chance. */
#define SYSTEMATIC 3
/* The expected number of candidates that may be blamed by chance. */
#define TOLERATED 0.1

/*
 * A port is unreliable if it fails with 3 partners, on 1 path in 4, and 3 times as often as other
 * ports on its rail.
 */
#define UNRELIABLE_PARTNERS 3
#define UNRELIABLE_SHARE 4
#define UNRELIABLE_FACTOR 3

static enum mesh_side opposite(enum mesh_side side)
{
	return side == MESH_FROM ? MESH_TO : MESH_FROM;
}

static size_t rail_at(const struct mesh *mesh, const struct mesh_path *path, enum mesh_side side)
{
	return mesh_end_of(mesh, path, side)->rail;
}

static bool crosses(const struct mesh *mesh, const struct mesh_path *path)
{
	const size_t from = rail_at(mesh, path, MESH_FROM);
	const size_t to = rail_at(mesh, path, MESH_TO);

	return from != MESH_NONE && to != MESH_NONE && from != to;
}

/* Returns true if both sides of @path have some working path. */
static bool both_sides_work(const struct mesh *mesh, const struct mesh_path *path, bool hosts)
{
	for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++)
		if (!mesh_working(hosts ? &mesh_host_of(mesh, path, side)->counts
					: &mesh_end_of(mesh, path, side)->counts))
			return false;
	return true;
}

/* Rails are not joined if all paths between them fail, and no single end explains that. */
static void check_crossing(struct analysis *analysis, const struct observation *all, size_t count)
{
	size_t working = 0;

	for (size_t i = 0; i < count; i++) {
		if (!all[i].path->failed)
			return;
		working += all[i].partner_works;
	}
	if (working < SYSTEMATIC ||
	    observations_spread(analysis->mesh, all, count, true).common_end != MESH_NONE)
		return;
	for (size_t i = 0; i < count; i++)
		all[i].path->crosses_rails = true;
}

/*
 * The candidate is the pair of rails. If no path between any two rails works, all pairs form one
 * candidate. It is then enough that the hosts work, since a port may have been tried only across
 * rails.
 */
static void observe_crossing(struct analysis *analysis, struct mesh_path *path, bool any_works)
{
	const struct mesh *mesh = analysis->mesh;
	const size_t pair = pair_number(rail_at(mesh, path, MESH_FROM),
					rail_at(mesh, path, MESH_TO), mesh->rails.count);
	const struct observation observation = {
		.candidate = any_works ? pair : 0,
		.path = path,
		.partner_works = both_sides_work(mesh, path, !any_works),
	};

	analysis_observe(analysis, observation);
}

void infer_unjoined_rails(struct analysis *analysis)
{
	struct mesh *mesh = analysis->mesh;
	bool any_works = false;

	ARRAY_FOR_EACH(path, mesh->paths)
		any_works |= !path->failed && crosses(mesh, path);
	ARRAY_FOR_EACH(path, mesh->paths)
		if (analysis->open.count && !path->explained && crosses(mesh, path))
			observe_crossing(analysis, path, any_works);
	analysis_evaluate(analysis, check_crossing);
	ARRAY_FOR_EACH(path, analysis->open)
		if ((*path)->crosses_rails)
			analysis_observe(analysis,
					 (struct observation){ MESH_NONE, .path = *path });
	analysis_blame_each(analysis, FAULT_CROSS_RAIL);
	mesh_count(mesh);
}

/* The rail is not blamed if all its paths touch one host, whose port would explain them. */
static void check_rail(struct analysis *analysis, const struct observation *all, size_t count)
{
	if (observations_spread(analysis->mesh, all, count, false).common_host == MESH_NONE)
		analysis_add_fault(analysis, FAULT_RAIL_FAILS, all->candidate, all, count);
}

void infer_dead_rails(struct analysis *analysis)
{
	struct mesh *mesh = analysis->mesh;
	bool *works = calloc(mesh->rails.count + 1, sizeof(*works));

	mesh->failed |= !works;
	if (!works)
		return;
	ARRAY_FOR_EACH(end, mesh->ends)
		if (end->rail != MESH_NONE)
			works[end->rail] |= mesh_working(&end->counts) > 0;
	ARRAY_FOR_EACH(path, analysis->open) {
		const size_t from = rail_at(mesh, *path, MESH_FROM);
		const size_t to = rail_at(mesh, *path, MESH_TO);

		if (from == MESH_NONE || mesh->failures == mesh->paths.count)
			continue;
		if (!works[from])
			analysis_observe(analysis, (struct observation){ from, .path = *path });
		if (to != MESH_NONE && to != from && !works[to])
			analysis_observe(analysis, (struct observation){ to, .path = *path });
	}
	analysis_evaluate(analysis, check_rail);
	free(works);
}

static size_t *group_of(struct mesh *mesh, size_t member, bool hosts)
{
	return hosts ? &mesh->hosts.items[member].group : &mesh->ends.items[member].group;
}

static size_t group_at(struct mesh *mesh, const struct mesh_path *path, enum mesh_side side,
		       bool hosts)
{
	return *group_of(mesh, mesh_index_at(mesh, path, side, hosts), hosts);
}

/* Puts the hosts or ends that working paths connect into one group. */
static void form_groups(struct mesh *mesh, bool hosts)
{
	const size_t count = hosts ? mesh->hosts.count : mesh->ends.count;
	size_t *joined = sets_new(count);

	mesh->failed |= !joined;
	if (!joined)
		return;
	ARRAY_FOR_EACH(path, mesh->paths)
		if (!path->failed && (hosts || !crosses(mesh, path)))
			sets_join(joined, mesh_index_at(mesh, path, MESH_FROM, hosts),
				  mesh_index_at(mesh, path, MESH_TO, hosts));
	for (size_t i = 0; i < count; i++)
		*group_of(mesh, i, hosts) = sets_find(joined, i);
	free(joined);
}

static void check_split(struct analysis *analysis, const struct observation *all, size_t count)
{
	const struct spread spread = observations_spread(analysis->mesh, all, count, true);

	if (spread.host_pairs >= SYSTEMATIC && spread.common_host == MESH_NONE)
		analysis_add_fault(analysis,
				   all->candidate == MESH_NONE ? FAULT_HOSTS_SPLIT
							       : FAULT_RAIL_SPLIT,
				   all->candidate, all, count);
}

static void find_splits(struct analysis *analysis, bool hosts)
{
	struct mesh *mesh = analysis->mesh;

	if (!analysis->open.count)
		return;
	form_groups(mesh, hosts);
	ARRAY_FOR_EACH(path, analysis->open) {
		const size_t rail = rail_at(mesh, *path, MESH_FROM);
		const struct observation observation = { hosts ? MESH_NONE : rail, .path = *path,
							 .partner_works = true };

		if (!hosts && (rail == MESH_NONE || crosses(mesh, *path)))
			continue;
		if (both_sides_work(mesh, *path, hosts) &&
		    group_at(mesh, *path, MESH_FROM, hosts) !=
			    group_at(mesh, *path, MESH_TO, hosts))
			analysis_observe(analysis, observation);
	}
	analysis_evaluate(analysis, check_split);
}

void infer_splits(struct analysis *analysis)
{
	find_splits(analysis, true);
	find_splits(analysis, false);
}

static void count_loss(struct mesh_loss *loss, const struct mesh_path *path)
{
	loss->paths++;
	loss->failed += path->failed;
}

/* Counts the paths between ends that work with some partner, for each rail and for all rails. */
void infer_background_loss(struct analysis *analysis)
{
	struct mesh *mesh = analysis->mesh;

	ARRAY_FOR_EACH(path, mesh->paths) {
		const struct mesh_end *from = mesh_end_of(mesh, path, MESH_FROM);
		const struct mesh_end *to = mesh_end_of(mesh, path, MESH_TO);

		if (path->crosses_rails || !from->counts.working[MESH_FROM] ||
		    !to->counts.working[MESH_TO])
			continue;
		count_loss(&mesh->loss, path);
		if (to->rail != MESH_NONE)
			count_loss(&mesh->rails.items[to->rail].loss, path);
	}
}

/* Returns the share of those paths that fail on @rail, or on all rails if that is MESH_NONE. */
static double chance_of_failure(const struct mesh *mesh, size_t rail)
{
	const struct mesh_loss *loss =
		rail == MESH_NONE ? &mesh->loss : &mesh->rails.items[rail].loss;

	return loss->paths ? (double)loss->failed / (double)loss->paths : 0;
}

/*
 * Where paths fail at random, some port in a large sample will fail all of its few paths by chance.
 * Returns true if that could well happen to one of @candidates, for this number of @paths.
 */
static bool chance_explains(const struct mesh *mesh, size_t rail, size_t paths, size_t candidates)
{
	const double each = chance_of_failure(mesh, rail);
	double expected = (double)candidates;

	while (paths-- && expected > TOLERATED)
		expected *= each;
	return expected > TOLERATED;
}

/* An end that stands for "no rail" never has a working path, so its host's counts are used. */
static const struct mesh_counts *counts_at(const struct mesh *mesh, const struct mesh_path *path,
					   enum mesh_side side, bool hosts)
{
	const struct mesh_end *end = mesh_end_of(mesh, path, side);

	return hosts || end->is_no_rail ? &mesh->hosts.items[end->host].counts : &end->counts;
}

/*
 * A host or end is a candidate if no path to it works, or no path from it. Its partner works if
 * that has a working path in the same direction. With @lenient, the other direction is enough, for
 * a candidate that works in neither.
 */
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
	analysis_observe(analysis, (struct observation){
					   .candidate = mesh_index_at(mesh, path, side, hosts),
					   .partner = mesh_index_at(mesh, path, far, hosts),
					   .path = path,
					   .partner_works = other->working[far] ||
							    (lenient && !mesh_working(own) &&
							     mesh_working(other)),
				   });
}

static void observe_all(struct analysis *analysis, bool hosts, bool lenient)
{
	ARRAY_FOR_EACH(path, analysis->open) {
		observe_side(analysis, *path, MESH_FROM, hosts, lenient);
		observe_side(analysis, *path, MESH_TO, hosts, lenient);
	}
}

/*
 * Two partners are needed to tell a bad candidate from a bad pair. The candidate is surely at fault
 * if both work with others, and likely so if one does.
 */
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

/* Returns the number of failed paths in those directions in which no path works. */
static size_t count_dead_direction(const struct mesh_counts *counts)
{
	size_t paths = 0;

	for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++)
		paths += counts->working[side] ? 0 : counts->failing[side];
	return paths;
}

/*
 * Returns true if the host is to blame, and not just one port. That is so if several of its ports
 * fail, or if it wrote no result and only one of its addresses is known.
 */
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

/* If only one host has tried to reach the end, and it has no route there, that host is suspect. */
static bool is_missed_by_one_route(const struct mesh_end *end, const struct observation *all,
				   size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (all[i].path->lacks_route && all[i].path->ends[MESH_TO] == all->candidate)
			return mesh_tried(&end->counts, MESH_TO) == 1;
	return false;
}

static void add_fault_of_port(struct analysis *analysis, const struct observation *all,
			      size_t count)
{
	const struct mesh *mesh = analysis->mesh;
	const struct mesh_end *end = &mesh->ends.items[all->candidate];

	if (!is_missed_by_one_route(end, all, count) &&
	    !chance_explains(mesh, end->rail, count_dead_direction(&end->counts),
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

void infer_dead_ends(struct analysis *analysis)
{
	observe_all(analysis, true, false);
	analysis_evaluate(analysis, check_sure_host);
	observe_all(analysis, true, true);
	analysis_evaluate(analysis, check_likely_host);
	observe_all(analysis, false, false);
	analysis_evaluate(analysis, check_sure_port);
	observe_all(analysis, false, true);
	analysis_evaluate(analysis, check_likely_port);
}

/* Returns true if the partners are on at least two hosts, and have no paths other than these. */
static bool is_hub(struct mesh *mesh, const struct observation *all, size_t count, bool hosts)
{
	size_t tried = 0;

	for (size_t i = 0; i < count; i++) {
		const struct mesh_counts *partner =
			hosts ? &mesh->hosts.items[all[i].partner].counts
			      : &mesh->ends.items[all[i].partner].counts;

		if (!i || all[i].partner != all[i - 1].partner)
			tried += mesh_tried_either_way(partner);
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

void infer_hubs(struct analysis *analysis)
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
	const size_t tried = mesh_tried_either_way(&end->counts);
	const double usual = chance_of_failure(analysis->mesh, end->rail) * (double)tried;
	const size_t partners = observations_count_partners(all, count, true);

	if (partners >= UNRELIABLE_PARTNERS &&
	    !chance_explains(analysis->mesh, end->rail, partners, analysis->mesh->hosts.count) &&
	    UNRELIABLE_SHARE * count >= tried && (double)count >= UNRELIABLE_FACTOR * usual)
		analysis_add_fault(analysis, FAULT_PORT_UNRELIABLE, all->candidate, all, count);
}

/* Here a partner works if it has at most two open failures, one for each direction of this pair. */
void infer_unreliable_ports(struct analysis *analysis)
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
