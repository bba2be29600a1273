/* SPDX-License-Identifier: BSD-2-Clause */
/* Makes the groups of a fault's finding, which say which hosts and ports it is about. */
#include "cluster/analysis.h"

static struct buffer *add_host(struct grouping *grouping, const struct mesh *mesh, size_t host)
{
	return grouping_add(grouping, mesh->hosts.items[host].name);
}

static void add_port(struct grouping *grouping, const struct mesh *mesh, const struct mesh_end *end)
{
	struct buffer *value = add_host(grouping, mesh, end->host);

	if (mesh->hosts.items[end->host].is_nameless)
		buffer_add_text(value, "an address that no file has");
	else
		mesh_write_port(value, end);
}

/* Adds one port of each host that is on @rail. */
static void add_rail(struct grouping *grouping, const struct mesh *mesh, size_t rail)
{
	ARRAY_FOR_EACH(host, mesh->hosts)
		for (size_t i = host->first_end; i != MESH_NONE; i = mesh->ends.items[i].next)
			if (mesh->ends.items[i].rail == rail) {
				add_port(grouping, mesh, &mesh->ends.items[i]);
				break;
			}
}

/* Returns the group that @host is in on @rail, or in the whole cluster if that is MESH_NONE. */
static size_t group_on(const struct mesh *mesh, size_t host, size_t rail)
{
	if (rail == MESH_NONE)
		return mesh->hosts.items[host].group;
	for (size_t i = mesh->hosts.items[host].first_end; i != MESH_NONE;
	     i = mesh->ends.items[i].next)
		if (mesh->ends.items[i].rail == rail && mesh_working(&mesh->ends.items[i].counts))
			return mesh->ends.items[i].group;
	return MESH_NONE;
}

/*
 * Numbers the groups that the failed paths touch, and adds their hosts. @numbers starts as a zero
 * for each group. A group that is touched has MESH_NONE there until it gets its number.
 */
static void add_split(struct grouping *grouping, const struct mesh *mesh,
		      const struct blame_fault *fault, size_t *numbers)
{
	const bool hosts = fault->kind == FAULT_HOSTS_SPLIT;
	size_t last = 0;

	ARRAY_FOR_EACH(path, fault->paths)
		for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++)
			numbers[hosts ? mesh_host_of(mesh, *path, side)->group
				      : mesh_end_of(mesh, *path, side)->group] = MESH_NONE;
	for (size_t host = 0; host < mesh->hosts.count; host++) {
		const size_t group = group_on(mesh, host, fault->culprit);

		if (group == MESH_NONE || !numbers[group])
			continue;
		if (numbers[group] == MESH_NONE)
			numbers[group] = ++last;
		buffer_printf(add_host(grouping, mesh, host), "group %zu", numbers[group]);
	}
}

/* The source host of a failed path, filed under what it could not reach. */
struct source_listing {
	size_t key;
	size_t host;
	const struct mesh_path *path;
};

static int compare_listings(const void *left, const void *right)
{
	const struct source_listing *a = left;
	const struct source_listing *b = right;

	return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->host, b->host);
}

static bool is_listed_by_rail(enum fault_kind kind)
{
	return kind == FAULT_HOST_NO_ROUTE || kind == FAULT_RAIL_NO_ROUTE;
}

/* Returns a number for what @path failed to reach. Where both occur, rails follow the ends. */
static size_t key_of(const struct mesh *mesh, const struct mesh_path *path, enum fault_kind kind)
{
	const size_t rail = mesh_end_of(mesh, path, MESH_TO)->rail;

	if (is_listed_by_rail(kind) && rail != MESH_NONE)
		return mesh->ends.count + rail;
	switch (kind) {
	case FAULT_CROSS_RAIL:
		return pair_number(mesh_end_of(mesh, path, MESH_FROM)->rail,
				   mesh_end_of(mesh, path, MESH_TO)->rail, mesh->rails.count);
	case FAULT_ALL_FAIL:
		return mesh_end_of(mesh, path, MESH_TO)->host;
	default:
		return path->ends[MESH_TO];
	}
}

static void write_key(struct buffer *value, const struct mesh *mesh,
		      const struct source_listing *each, size_t paths, enum fault_kind kind)
{
	if (is_listed_by_rail(kind) && each->key >= mesh->ends.count && paths > 1) {
		buffer_printf(value, "no route for %zu paths on %s", paths,
			      mesh->rails.items[each->key - mesh->ends.count].name);
		return;
	}
	switch (kind) {
	case FAULT_CROSS_RAIL:
		buffer_printf(value, "%s and %s",
			      mesh->rails.items[each->key / mesh->rails.count].name,
			      mesh->rails.items[each->key % mesh->rails.count].name);
		break;
	case FAULT_ALL_FAIL:
		buffer_printf(value, "cannot reach %s", mesh->hosts.items[each->key].name);
		break;
	default:
		buffer_add_text(value, "cannot reach ");
		mesh_write_end(value, mesh, mesh_end_of(mesh, each->path, MESH_TO));
	}
}

/* Groups the source hosts of the failed paths by what they could not reach. */
static void add_sources(struct grouping *grouping, struct mesh *mesh,
			const struct blame_fault *fault)
{
	ARRAY(struct source_listing) all = { 0 };

	ARRAY_FOR_EACH(path, fault->paths)
		if (ARRAY_APPEND(all, { key_of(mesh, *path, fault->kind),
					mesh_end_of(mesh, *path, MESH_FROM)->host, *path }))
			mesh->failed = true;
	SORT(all, compare_listings);
	for (size_t start = 0, end; start < all.count; start = end) {
		end = RUN_END(all, start, compare_listings);
		write_key(add_host(grouping, mesh, all.items[start].host), mesh, &all.items[start],
			  end - start, fault->kind);
	}
	free(all.items);
}

void members_add(struct grouping *grouping, struct mesh *mesh, const struct blame_fault *fault)
{
	if (fault->kind == FAULT_HOSTS_SPLIT || fault->kind == FAULT_RAIL_SPLIT) {
		size_t *numbers = calloc(mesh->hosts.count + mesh->ends.count, sizeof(*numbers));

		mesh->failed |= !numbers;
		if (numbers)
			add_split(grouping, mesh, fault, numbers);
		free(numbers);
	} else if (fault_is_of_rail(fault->kind) && !is_listed_by_rail(fault->kind)) {
		add_rail(grouping, mesh, fault->culprit);
	} else if (fault_is_of_host(fault->kind) && !is_listed_by_rail(fault->kind)) {
		buffer_add_text(add_host(grouping, mesh, fault->culprit),
				mesh->hosts.items[fault->culprit].has_result ? "wrote a result"
									     : "wrote no result");
	} else if (fault_is_of_end(fault->kind)) {
		add_port(grouping, mesh, &mesh->ends.items[fault->culprit]);
	} else {
		add_sources(grouping, mesh, fault);
	}
}
