/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/blame/inquiry.h"

#include <sys/param.h>

#include "ctl/commands/compare/runs.h"

typedef ARRAY(size_t) number_list;

bool verdict_is_of_rail(enum verdict_kind kind)
{
	return kind >= VERDICT_RAIL_DOWN && kind <= VERDICT_RAIL_SPLIT;
}

bool verdict_is_of_host(enum verdict_kind kind)
{
	return kind >= VERDICT_HOST_DOWN && kind <= VERDICT_HOST_REACHES_NONE;
}

bool verdict_is_of_end(enum verdict_kind kind)
{
	return kind >= VERDICT_PORT_DOWN && kind <= VERDICT_PORT_UNRELIABLE;
}

void inquiry_charge(struct inquiry *inquiry, struct charge charge)
{
	inquiry->mesh->failed |= ARRAY_APPEND(inquiry->charges, charge) != 0;
}

static int compare_suspects(const void *left, const void *right)
{
	return COMPARE(((const struct charge *)left)->suspect,
		       ((const struct charge *)right)->suspect);
}

static int compare_charges(const void *left, const void *right)
{
	const struct charge *a = left;
	const struct charge *b = right;

	if (a->suspect != b->suspect)
		return COMPARE(a->suspect, b->suspect);
	return a->partner != b->partner ? COMPARE(a->partner, b->partner)
					: COMPARE(a->path, b->path);
}

void inquiry_judge(struct inquiry *inquiry,
		   void (*judge)(struct inquiry *inquiry, const struct charge *all, size_t count))
{
	size_t kept = 0;

	SORT(inquiry->charges, compare_charges);
	for (size_t start = 0, end; start < inquiry->charges.count; start = end) {
		end = RUN_END(inquiry->charges, start, compare_suspects);
		judge(inquiry, &inquiry->charges.items[start], end - start);
	}
	inquiry->charges.count = 0;
	ARRAY_FOR_EACH(path, inquiry->open)
		if (!(*path)->explained)
			inquiry->open.items[kept++] = *path;
	inquiry->open.count = kept;
}

void inquiry_convict(struct inquiry *inquiry, enum verdict_kind kind, size_t culprit,
		     const struct charge *all, size_t count)
{
	struct mesh *mesh = inquiry->mesh;
	struct blame_verdict *verdict = ARRAY_ADD(inquiry->verdicts);

	mesh->failed |= !verdict;
	if (!verdict)
		return;
	*verdict = (struct blame_verdict){ kind, culprit, culprit, .rail = MESH_NONE };
	if (verdict_is_of_end(kind)) {
		verdict->identity = mesh->ends.items[culprit].port_end;
		verdict->rail = mesh->ends.items[culprit].rail;
	}
	for (size_t i = 0; i < count; i++) {
		if (!all[i].path || !all[i].path->failed)
			continue;
		all[i].path->explained = true;
		mesh->failed |= ARRAY_APPEND(verdict->paths, all[i].path) != 0;
	}
}

void inquiry_free(struct inquiry *inquiry)
{
	ARRAY_FOR_EACH(verdict, inquiry->verdicts)
		free(verdict->paths.items);
	free(inquiry->verdicts.items);
	free(inquiry->charges.items);
	free(inquiry->open.items);
}

size_t charges_count_partners(const struct charge *all, size_t count, bool firm)
{
	size_t partners = 0;
	size_t last = MESH_NONE;

	for (size_t i = 0; i < count; i++)
		if (all[i].partner != last && (!firm || all[i].is_firm)) {
			last = all[i].partner;
			partners++;
		}
	return partners;
}

size_t pair_number(size_t a, size_t b, size_t limit)
{
	return MIN(a, b) * limit + MAX(a, b);
}

static int compare_sizes(const void *left, const void *right)
{
	return COMPARE(*(const size_t *)left, *(const size_t *)right);
}

/* Frees the list. */
static size_t count_different(number_list *numbers)
{
	size_t different = 0;

	SORT(*numbers, compare_sizes);
	for (size_t i = 0; i < numbers->count; i = RUN_END(*numbers, i, compare_sizes))
		different++;
	free(numbers->items);
	return different;
}

static size_t number_at(const struct mesh *mesh, const struct mesh_path *path, enum mesh_side side,
			bool host)
{
	return host ? mesh_end_of(mesh, path, side)->host : path->ends[side];
}

static size_t find_common(const struct mesh *mesh, const mesh_path_list *paths, bool host)
{
	for (enum mesh_side side = MESH_FROM; paths->count && side <= MESH_TO; side++) {
		const size_t number = number_at(mesh, paths->items[0], side, host);
		size_t having = 0;

		ARRAY_FOR_EACH(path, *paths)
			having += number_at(mesh, *path, MESH_FROM, host) == number ||
				  number_at(mesh, *path, MESH_TO, host) == number;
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

struct spread charges_spread(struct mesh *mesh, const struct charge *all, size_t count, bool firm)
{
	mesh_path_list paths = { 0 };

	for (size_t i = 0; i < count; i++)
		if (!firm || all[i].is_firm)
			mesh->failed |= ARRAY_APPEND(paths, all[i].path) != 0;

	const struct spread spread = paths_spread(mesh, &paths);

	free(paths.items);
	return spread;
}
