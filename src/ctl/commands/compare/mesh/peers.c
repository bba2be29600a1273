/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/mesh/peers.h"

#include "ctl/commands/compare/runs.h"
#include "util/text.h"

/* A path to an address that no document has. */
struct unknown_peer {
	struct mesh_path *path;
	const char *name;
};

/* A host that is known, or the end of an unknown peer. */
struct mesh_named {
	const char *name;
	size_t host;
	size_t end;
};

typedef ARRAY(struct mesh_named) mesh_names;

static int compare_with_end(const void *address, const void *end)
{
	return memcmp(address, &((const struct mesh_end *)end)->address, sizeof(struct ip_address));
}

/* Of two hosts that have it, one on which it is up. */
static size_t find_end(const struct mesh *mesh, const struct ip_address *address)
{
	const struct mesh_end *all = mesh->ends.items;
	const struct mesh_end *end =
		bsearch(address, all, mesh->ends.count, sizeof(*all), compare_with_end);

	if (!end || !address->family)
		return MESH_NONE;
	if (mesh_end_is_down(end) && end > all && ip_equal(&end[-1].address, address))
		end--;
	else if (mesh_end_is_down(end) && end + 1 < all + mesh->ends.count &&
		 ip_equal(&end[1].address, address))
		end++;
	return (size_t)(end - all);
}

static int compare_peers(const void *left, const void *right)
{
	const struct unknown_peer *a = left;
	const struct unknown_peer *b = right;
	const int order = memcmp(&a->path->peer, &b->path->peer, sizeof(a->path->peer));

	return order || a->path->peer.family ? order : strcmp(a->name, b->name);
}

/* What knows most of a peer comes first. */
static int compare_details(const void *left, const void *right)
{
	const struct unknown_peer *a = left;
	const struct unknown_peer *b = right;
	const int order = compare_peers(left, right);

	if (order)
		return order;
	if (!a->path->peer_device != !b->path->peer_device)
		return a->path->peer_device ? -1 : 1;
	return strcmp(b->name, a->name);
}

static void add_unknown_peer(struct mesh *mesh, const struct unknown_peer *all, size_t count,
			     mesh_names *names)
{
	struct mesh_end *end = mesh_add_end(mesh, MESH_NONE, &all->path->peer);
	const size_t place = mesh->ends.count - 1;

	if (!end)
		return;
	TEXT_COPY(end->device, mesh_text(mesh, all->path->peer_device));
	end->port = all->path->peer_port;
	for (size_t i = 0; i < count; i++)
		all[i].path->ends[MESH_TO] = place;
	if (*all->name) {
		mesh->failed |= ARRAY_APPEND(*names, { all->name, MESH_NONE, place }) != 0;
		return;
	}

	struct mesh_host *host = mesh_add_host(mesh, &(struct origin){ 0 }, IP_TEXT(&end->address));

	if (host)
		host->is_nameless = true;
	end->host = mesh->hosts.count - 1;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct mesh_named *)left)->name,
		      ((const struct mesh_named *)right)->name);
}

/* Sets the host of the ends among @all: the one known host of their name, or else MESH_NONE. */
static void find_known_host(struct mesh *mesh, const struct mesh_named *all, size_t count)
{
	size_t host = MESH_NONE;
	size_t hosts = 0;

	for (size_t i = 0; i < count; i++)
		if (all[i].host != MESH_NONE && !hosts++)
			host = all[i].host;
	for (size_t i = 0; hosts == 1 && i < count; i++)
		if (all[i].end != MESH_NONE)
			mesh->ends.items[all[i].end].host = host;
}

static void find_hosts(struct mesh *mesh, mesh_names *names)
{
	const char *last = NULL;

	for (size_t i = 0; i < mesh->hosts.count; i++)
		mesh->failed |= ARRAY_APPEND(*names, { mesh->hosts.items[i].origin.hostname, i,
						       MESH_NONE }) != 0;
	SORT(*names, compare_names);
	for (size_t start = 0, end; start < names->count; start = end) {
		end = RUN_END(*names, start, compare_names);
		find_known_host(mesh, &names->items[start], end - start);
	}
	/* The names of the known hosts move when hosts are added. */
	ARRAY_FOR_EACH(named, *names) {
		if (named->end == MESH_NONE || mesh->ends.items[named->end].host != MESH_NONE)
			continue;
		if (!last || strcmp(last, named->name) != 0)
			mesh_add_host(mesh, &(struct origin){ 0 }, named->name);
		last = named->name;
		mesh->ends.items[named->end].host = mesh->hosts.count - 1;
	}
}

void mesh_find_peers(struct mesh *mesh)
{
	ARRAY(struct unknown_peer) unknown = { 0 };
	mesh_names names = { 0 };

	ARRAY_FOR_EACH(path, mesh->paths) {
		path->ends[MESH_TO] = find_end(mesh, &path->peer);
		if (path->ends[MESH_TO] == MESH_NONE)
			mesh->failed |=
				ARRAY_APPEND(unknown, { path, mesh_text(mesh, path->peer_name) }) !=
				0;
	}
	SORT(unknown, compare_details);
	for (size_t start = 0, end; start < unknown.count; start = end) {
		end = RUN_END(unknown, start, compare_peers);
		add_unknown_peer(mesh, &unknown.items[start], end - start, &names);
	}
	find_hosts(mesh, &names);
	free(names.items);
	free(unknown.items);
}
