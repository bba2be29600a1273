/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the observations, faults and open paths of the search for faults. See analysis.h. */
#include "cluster/analysis.h"

#include <sys/param.h>

typedef ARRAY(size_t) number_list;

bool fault_is_of_rail(enum fault_kind kind)
{
	return kind >= FAULT_RAIL_DOWN && kind <= FAULT_RAIL_SPLIT;
}

bool fault_is_of_host(enum fault_kind kind)
{
	return kind >= FAULT_NO_ADDRESS && kind <= FAULT_HOST_REACHES_NONE;
}

bool fault_is_of_end(enum fault_kind kind)
{
	return kind >= FAULT_PORT_DOWN && kind <= FAULT_PORT_UNRELIABLE;
}

void analysis_observe(struct analysis *analysis, struct observation observation)
{
	analysis->mesh->failed |= ARRAY_APPEND(analysis->observations, observation) != 0;
}

static int compare_candidates(const void *left, const void *right)
{
	return COMPARE(((const struct observation *)left)->candidate,
		       ((const struct observation *)right)->candidate);
}

static int compare_observations(const void *left, const void *right)
{
	const struct observation *a = left;
	const struct observation *b = right;

	if (a->candidate != b->candidate)
		return COMPARE(a->candidate, b->candidate);
	return a->partner != b->partner ? COMPARE(a->partner, b->partner)
					: COMPARE(a->path, b->path);
}

void analysis_finish_round(struct analysis *analysis)
{
	size_t kept = 0;

	analysis->observations.count = 0;
	ARRAY_FOR_EACH(path, analysis->open)
		if (!(*path)->explained)
			analysis->open.items[kept++] = *path;
	analysis->open.count = kept;
}

void analysis_evaluate(struct analysis *analysis,
		       void (*check)(struct analysis *analysis, const struct observation *all,
				     size_t count))
{
	SORT(analysis->observations, compare_observations);
	for (size_t start = 0, end; start < analysis->observations.count; start = end) {
		end = RUN_END(analysis->observations, start, compare_candidates);
		check(analysis, &analysis->observations.items[start], end - start);
	}
	analysis_finish_round(analysis);
}

void analysis_blame_each(struct analysis *analysis, enum fault_kind kind)
{
	const struct observation *all = analysis->observations.items;

	SORT(analysis->observations, compare_observations);
	for (size_t start = 0, end; start < analysis->observations.count; start = end) {
		end = RUN_END(analysis->observations, start, compare_candidates);
		analysis_add_fault(analysis, kind, all[start].candidate, &all[start], end - start);
	}
	analysis_finish_round(analysis);
}

void analysis_add_fault(struct analysis *analysis, enum fault_kind kind, size_t culprit,
			const struct observation *all, size_t count)
{
	struct mesh *mesh = analysis->mesh;
	struct blame_fault *fault = ARRAY_ADD(analysis->faults);

	mesh->failed |= !fault;
	if (!fault)
		return;
	*fault = (struct blame_fault){ kind, culprit, culprit, .rail = MESH_NONE };
	if (fault_is_of_end(kind)) {
		fault->identity = mesh->ends.items[culprit].port_end;
		fault->rail = mesh->ends.items[culprit].rail;
	}
	for (size_t i = 0; i < count; i++) {
		if (!all[i].path)
			continue;
		all[i].path->explained |= all[i].path->failed;
		mesh->failed |= ARRAY_APPEND(fault->paths, all[i].path) != 0;
	}
}

void analysis_free(struct analysis *analysis)
{
	ARRAY_FOR_EACH(fault, analysis->faults)
		free(fault->paths.items);
	free(analysis->faults.items);
	free(analysis->observations.items);
	free(analysis->open.items);
	free(analysis->dropped.items);
}

size_t observations_count_partners(const struct observation *all, size_t count, bool working)
{
	size_t partners = 0;
	size_t last = MESH_NONE;

	for (size_t i = 0; i < count; i++)
		if (all[i].partner != last && (!working || all[i].partner_works)) {
			last = all[i].partner;
			partners++;
		}
	return partners;
}

size_t pair_number(size_t a, size_t b, size_t limit)
{
	return MIN(a, b) * limit + MAX(a, b);
}

/* Returns how many different numbers the list has, and frees it. */
static size_t count_different(number_list *numbers)
{
	SORT(*numbers, compare_sizes);

	const size_t different = RUN_COUNT(*numbers, compare_sizes);

	free(numbers->items);
	return different;
}

/* Returns the host, or else the end, that all @paths touch. Returns MESH_NONE if there is none. */
static size_t find_common(const struct mesh *mesh, const mesh_path_list *paths, bool host)
{
	for (enum mesh_side side = MESH_FROM; paths->count && side <= MESH_TO; side++) {
		const size_t number = mesh_index_at(mesh, paths->items[0], side, host);
		size_t having = 0;

		ARRAY_FOR_EACH(path, *paths)
			having += mesh_index_at(mesh, *path, MESH_FROM, host) == number ||
				  mesh_index_at(mesh, *path, MESH_TO, host) == number;
		if (having == paths->count)
			return number;
	}
	return MESH_NONE;
}

struct spread paths_spread(struct mesh *mesh, const mesh_path_list *paths)
{
	number_list hosts = { 0 };
	number_list pairs = { 0 };

	ARRAY_FOR_EACH(path, *paths) {
		const size_t from = mesh_end_of(mesh, *path, MESH_FROM)->host;
		const size_t to = mesh_end_of(mesh, *path, MESH_TO)->host;

		mesh->failed |= ARRAY_APPEND(hosts, from) != 0;
		mesh->failed |= ARRAY_APPEND(hosts, to) != 0;
		mesh->failed |= ARRAY_APPEND(pairs, pair_number(from, to, mesh->hosts.count)) != 0;
	}
	return (struct spread){ count_different(&hosts), count_different(&pairs),
				find_common(mesh, paths, true), find_common(mesh, paths, false) };
}

struct spread observations_spread(struct mesh *mesh, const struct observation *all, size_t count,
				  bool working)
{
	mesh_path_list paths = { 0 };

	for (size_t i = 0; i < count; i++)
		if (!working || all[i].partner_works)
			mesh->failed |= ARRAY_APPEND(paths, all[i].path) != 0;

	const struct spread spread = paths_spread(mesh, &paths);

	free(paths.items);
	return spread;
}
