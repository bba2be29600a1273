/* SPDX-License-Identifier: BSD-2-Clause */
/* Ports that are down by their host's own word, be that a whole rail or a whole host. */
#include "ctl/commands/compare/blame/stages.h"
#include "snapshot/reason.h"

struct rail_state {
	size_t down;
	size_t up;
	bool is_tried;
};

/* A failed route step has the reason of the route as its cause. */
static bool is_down_reason(const char *cause)
{
	static const enum reason reasons[] = { REASON_NETDEV_DOWN, REASON_NO_CARRIER,
					       REASON_PORT_DOWN };

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (strcmp(cause, reason_name(reasons[i])) == 0)
			return true;
	return false;
}

/* The port that would have reached the peer, if that is down; else MESH_NONE. */
static size_t find_lost_source(const struct mesh *mesh, const struct mesh_path *path)
{
	const struct mesh_end *from = mesh_end_of(mesh, path, MESH_FROM);
	const size_t rail = mesh_end_of(mesh, path, MESH_TO)->rail;
	size_t any = MESH_NONE;

	if (!from->is_no_rail && (from->rail == rail || mesh_end_is_down(from)))
		return MESH_NONE;
	for (size_t i = mesh->hosts.items[from->host].first_end; i != MESH_NONE;
	     i = mesh->ends.items[i].next) {
		const struct mesh_end *end = &mesh->ends.items[i];

		if (!mesh_end_is_down(end) || end->prefix_len < 0)
			continue;
		if (end->rail == rail ||
		    (from->is_no_rail && ip_in_subnet(&path->peer, &end->address, end->prefix_len)))
			return i;
		any = i;
	}
	return from->is_no_rail && is_down_reason(mesh_text(mesh, path->cause)) ? any : MESH_NONE;
}

static void restore_sources(struct analysis *analysis)
{
	ARRAY_FOR_EACH(path, analysis->open) {
		const size_t source = find_lost_source(analysis->mesh, *path);

		if (source != MESH_NONE)
			(*path)->ends[MESH_FROM] = source;
	}
	mesh_count(analysis->mesh);
}

static bool port_works(const struct mesh *mesh, const struct mesh_end *end)
{
	for (size_t i = mesh->hosts.items[end->host].first_end; i != MESH_NONE;
	     i = mesh->ends.items[i].next)
		if (mesh->ends.items[i].port_end == end->port_end &&
		    mesh_working(&mesh->ends.items[i].counts))
			return true;
	return false;
}

static bool host_is_down(const struct mesh *mesh, const struct mesh_host *host)
{
	size_t ports = 0;

	for (size_t i = host->first_end; i != MESH_NONE; i = mesh->ends.items[i].next) {
		const struct mesh_end *end = &mesh->ends.items[i];

		if (end->state && !mesh_end_is_down(end))
			return false;
		ports += end->state && end->port_end == i;
	}
	return ports > 1;
}

/* Candidates are numbered: first the ends, then the hosts, then the rails. */
static size_t candidate_for(const struct mesh *mesh, const struct rail_state *rails, size_t place)
{
	const struct mesh_end *end = &mesh->ends.items[place];

	if (end->rail != MESH_NONE && !rails[end->rail].up && rails[end->rail].down > 2)
		return mesh->ends.count + mesh->hosts.count + end->rail;
	if (host_is_down(mesh, &mesh->hosts.items[end->host]))
		return mesh->ends.count + end->host;
	return place;
}

static void check_down(struct analysis *analysis, const struct observation *all, size_t count)
{
	const size_t ends = analysis->mesh->ends.count;
	const size_t hosts = analysis->mesh->hosts.count;

	if (all->candidate < ends)
		analysis_add_fault(analysis, FAULT_PORT_DOWN, all->candidate, all, count);
	else if (all->candidate < ends + hosts)
		analysis_add_fault(analysis, FAULT_HOST_DOWN, all->candidate - ends, all, count);
	else
		analysis_add_fault(analysis, FAULT_RAIL_DOWN, all->candidate - ends - hosts, all,
				   count);
}

static void observe_paths(struct analysis *analysis, const struct rail_state *rails)
{
	const struct mesh *mesh = analysis->mesh;

	ARRAY_FOR_EACH(path, analysis->open) {
		size_t last = MESH_NONE;

		for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++) {
			if (!mesh_end_is_down(mesh_end_of(mesh, *path, side)))
				continue;

			const size_t candidate = candidate_for(mesh, rails, (*path)->ends[side]);

			if (candidate != last)
				analysis_observe(analysis,
						 (struct observation){ candidate, .path = *path });
			last = candidate;
		}
	}
}

/* No sample need have met a port: it is enough that others use its rail. */
static void observe_untried(struct analysis *analysis, const struct rail_state *rails)
{
	const struct mesh *mesh = analysis->mesh;

	for (size_t i = 0; i < mesh->ends.count; i++) {
		const struct mesh_end *end = &mesh->ends.items[i];

		if (mesh_end_is_down(end) && end->rail != MESH_NONE && rails[end->rail].is_tried &&
		    !port_works(mesh, end))
			analysis_observe(analysis, (struct observation){ .candidate = candidate_for(
										 mesh, rails, i) });
	}
}

void blame_down(struct analysis *analysis)
{
	struct mesh *mesh = analysis->mesh;
	struct rail_state *rails = calloc(mesh->rails.count + 1, sizeof(*rails));

	mesh->failed |= !rails;
	if (!rails)
		return;
	restore_sources(analysis);
	ARRAY_FOR_EACH(end, mesh->ends) {
		if (end->rail == MESH_NONE)
			continue;
		rails[end->rail].down += mesh_end_is_down(end);
		rails[end->rail].up +=
			!mesh_end_is_down(end) && (end->state || mesh_working(&end->counts));
		rails[end->rail].is_tried |= mesh_is_tried(&end->counts);
	}
	observe_paths(analysis, rails);
	observe_untried(analysis, rails);
	analysis_evaluate(analysis, check_down);
	free(rails);
}
