/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/mesh/rails.h"

#include <stdio.h>

#include "ctl/commands/compare/match/links.h"
#include "ctl/commands/compare/runs.h"
#include "util/text.h"

struct mesh_label {
	struct mesh_end *end;
	struct range subnet;
	struct mesh_rail as; /* the name that it would give a rail */
};

typedef ARRAY(struct mesh_label) mesh_labels;

struct rail_usage {
	size_t host; /* any that is on it */
	bool is_shared;
	size_t subnets;
	struct range subnet; /* the last of them */
	bool owns_subnet;
};

static int compare_label_names(const void *left, const void *right)
{
	return strverscmp(((const struct mesh_label *)left)->as.name,
			  ((const struct mesh_label *)right)->as.name);
}

static int compare_label_subnets(const void *left, const void *right)
{
	return compare_ranges(&((const struct mesh_label *)left)->subnet,
			      &((const struct mesh_label *)right)->subnet);
}

static int compare_label_hosts(const void *left, const void *right)
{
	const struct mesh_label *a = left;
	const struct mesh_label *b = right;
	const int order = compare_label_subnets(left, right);

	return order ? order : COMPARE(a->end->host, b->end->host);
}

/* Returns how many different names there are. */
static size_t sort_by_name(mesh_labels *labels, bool by_device)
{
	size_t different = 0;

	ARRAY_FOR_EACH(label, *labels) {
		const struct mesh_end *end = label->end;
		const char *family = end->address.family == AF_INET6 ? " (IPv6)" : "";

		if (by_device)
			snprintf(label->as.name, sizeof(label->as.name), "%s:%d%s", end->device,
				 end->port, family);
		else
			snprintf(label->as.name, sizeof(label->as.name), "%s%s", end->netdev,
				 family);
	}
	SORT(*labels, compare_label_names);
	for (size_t i = 0; i < labels->count; i = RUN_END(*labels, i, compare_label_names))
		different++;
	return different;
}

static void place_by_name(struct mesh *mesh, mesh_labels *labels)
{
	const size_t devices = sort_by_name(labels, true);

	if (devices < sort_by_name(labels, false))
		sort_by_name(labels, true);
	for (size_t start = 0, end; start < labels->count; start = end) {
		end = RUN_END(*labels, start, compare_label_names);
		for (size_t i = start; i < end; i++)
			labels->items[i].end->rail = mesh->rails.count;
		mesh->failed |= ARRAY_APPEND(mesh->rails, labels->items[start].as) != 0;
	}
}

/* The rail that most of a subnet's ends have; MESH_NONE if a host has several ports in it. */
static size_t rail_of_subnet(const struct mesh_label *all, size_t count)
{
	size_t rail = MESH_NONE;
	size_t lead = 0;

	for (size_t i = 0; i < count; i++) {
		const struct mesh_end *end = all[i].end;

		if (i && all[i - 1].end->host == end->host &&
		    all[i - 1].end->port_end != end->port_end)
			return MESH_NONE;
		rail = lead ? rail : end->rail;
		lead = end->rail == rail ? lead + 1 : lead - 1;
	}
	return rail;
}

static void place_in_subnet(const struct mesh_label *all, size_t count, struct rail_usage *rails)
{
	const size_t rail = rail_of_subnet(all, count);

	for (size_t i = 0; i < count; i++) {
		struct mesh_end *end = all[i].end;

		end->rail = rail == MESH_NONE ? end->rail : rail;

		struct rail_usage *sum = &rails[end->rail];

		sum->is_shared |= sum->subnets && sum->host != end->host;
		sum->subnets += !sum->subnets || compare_ranges(&sum->subnet, &all->subnet);
		sum->subnet = all->subnet;
		sum->host = end->host;
		sum->owns_subnet = rail != MESH_NONE;
	}
}

static bool is_placed(const struct mesh_end *end, const struct rail_usage *rails)
{
	return end->rail != MESH_NONE && rails[end->rail].is_shared;
}

static void place_by_path(struct mesh *mesh, const struct mesh_path *path, struct rail_usage *rails)
{
	struct mesh_end *from = mesh_end_of(mesh, path, MESH_FROM);
	struct mesh_end *to = mesh_end_of(mesh, path, MESH_TO);

	if (from->rail != MESH_NONE && !is_placed(to, rails)) {
		to->rail = from->rail;
		rails[to->rail].is_shared = true;
	} else if (from->rail != MESH_NONE && !is_placed(from, rails) &&
		   (!path->failed || !mesh_working(&from->counts))) {
		from->rail = to->rail;
	}
}

static void place(struct mesh *mesh, mesh_labels *labels, struct rail_usage *rails)
{
	SORT(*labels, compare_label_hosts);
	for (size_t start = 0, end; start < labels->count; start = end) {
		end = RUN_END(*labels, start, compare_label_subnets);
		place_in_subnet(&labels->items[start], end - start, rails);
	}
	ARRAY_FOR_EACH(path, mesh->paths)
		if (!path->failed)
			place_by_path(mesh, path, rails);
	ARRAY_FOR_EACH(path, mesh->paths)
		if (path->failed)
			place_by_path(mesh, path, rails);
	for (size_t i = 0; i < mesh->rails.count; i++)
		if (rails[i].subnets == 1 && rails[i].owns_subnet &&
		    !range_is_point_to_point(&rails[i].subnet))
			snprintf(mesh->rails.items[i].name, sizeof(mesh->rails.items[i].name),
				 "%s/%d", IP_TEXT(&rails[i].subnet.network),
				 rails[i].subnet.prefix_len);
}

void mesh_find_rails(struct mesh *mesh)
{
	mesh_labels labels = { 0 };

	ARRAY_FOR_EACH(end, mesh->ends)
		if (end->prefix_len >= 0 &&
		    ARRAY_APPEND(labels,
				 { end, .subnet = range_around(&end->address, end->prefix_len) }))
			mesh->failed = true;
	place_by_name(mesh, &labels);

	struct rail_usage *rails = calloc(mesh->rails.count + 1, sizeof(*rails));

	mesh->failed |= !rails;
	if (!mesh->failed)
		place(mesh, &labels, rails);
	free(rails);
	free(labels.items);
}
