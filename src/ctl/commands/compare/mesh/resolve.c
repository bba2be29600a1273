/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/mesh/resolve.h"

#include "ctl/commands/compare/mesh/peers.h"
#include "ctl/commands/compare/mesh/sets.h"
#include "util/text.h"

static bool names_an_end(const struct attachment *each)
{
	return each->address.family && each->device[0];
}

/* A recording without addresses could not be joined with its host's result, and adds nothing. */
static void add_recordings(struct mesh *mesh, const struct cluster *cluster)
{
	size_t last = MESH_NONE;

	ARRAY_FOR_EACH(each, cluster->attachments) {
		const struct node *node = &cluster->nodes.items[each->node];

		if (!names_an_end(each))
			continue;
		if (each->node != last &&
		    !mesh_add_host(mesh, &(struct origin){ .path = node->name },
				   node->origin.hostname))
			return;
		last = each->node;

		struct mesh_end *end = mesh_add_end(mesh, mesh->hosts.count - 1, &each->address);

		if (!end)
			continue;
		end->prefix_len = each->prefix_len;
		end->port = each->port;
		TEXT_COPY(end->device, each->device);
		TEXT_COPY(end->netdev, each->netdev);
	}
}

/* For now, next is an end's place before sorting. Results come first, and of those the active. */
static int compare_mentions(const void *left, const void *right, void *hosts)
{
	const struct mesh_host *all = hosts;
	const struct mesh_end *a = left;
	const struct mesh_end *b = right;
	int order = memcmp(&a->address, &b->address, sizeof(a->address));

	if (!order && a->is_no_rail)
		order = COMPARE(a->host, b->host);
	if (!order)
		order = strcmp(all[a->host].origin.hostname, all[b->host].origin.hostname);
	if (!order)
		order = a->state && b->state ? COMPARE(a->state, b->state)
					     : COMPARE(!a->state, !b->state);
	return order ? order : COMPARE(a->next, b->next);
}

/* Documents are of one host if they share an address, and do not differ in the hostname. */
static void join_documents(const struct mesh *mesh, size_t *same)
{
	for (size_t i = 1; i < mesh->ends.count; i++) {
		const struct mesh_end *a = &mesh->ends.items[i - 1];
		const struct mesh_end *b = &mesh->ends.items[i];
		const char *name = mesh->hosts.items[a->host].origin.hostname;

		if (a->is_no_rail || !ip_equal(&a->address, &b->address) ||
		    (*name && strcmp(name, mesh->hosts.items[b->host].origin.hostname) != 0))
			continue;
		sets_join(same, a->host, b->host);
	}
}

/* Leaves the first document of each host, and sets @moved to where each one's host is now. */
static void merge_hosts(struct mesh *mesh, size_t *same, size_t *moved)
{
	struct mesh_host *all = mesh->hosts.items;
	size_t kept = 0;

	for (size_t i = 0; i < mesh->hosts.count; i++) {
		const size_t first = sets_find(same, i);

		if (first == i) {
			moved[i] = kept;
			all[kept++] = all[i];
			continue;
		}
		moved[i] = moved[first];
		if (!all[moved[i]].unasked)
			all[moved[i]].why_unasked = all[i].why_unasked;
		all[moved[i]].unasked += all[i].unasked;
		all[moved[i]].unfinished += all[i].unfinished;
		origin_free(&all[i].origin);
	}
	mesh->hosts.count = kept;
	ARRAY_FOR_EACH(line, mesh->left_out)
		line->host = moved[line->host];
}

static void merge_ends(struct mesh *mesh, const size_t *moved_hosts, size_t *moved)
{
	struct mesh_end *all = mesh->ends.items;
	size_t kept = 0;

	ARRAY_FOR_EACH(end, mesh->ends) {
		struct mesh_end *last = kept ? &all[kept - 1] : NULL;
		const size_t place = end->next;

		end->host = moved_hosts[end->host];
		if (!last || last->host != end->host || !ip_equal(&last->address, &end->address))
			all[kept++] = *end;
		else if (!last->state && end->state)
			*last = *end;
		moved[place] = kept - 1;
	}
	mesh->ends.count = kept;
	ARRAY_FOR_EACH(path, mesh->paths)
		path->ends[MESH_FROM] = moved[path->ends[MESH_FROM]];
}

static void merge(struct mesh *mesh)
{
	size_t *moved = calloc(mesh->hosts.count + mesh->ends.count + 1, sizeof(*moved));
	size_t *same = sets_new(mesh->hosts.count);

	if (!moved || !same) {
		mesh->failed = true;
		free(moved);
		free(same);
		return;
	}

	size_t *moved_ends = moved + mesh->hosts.count;

	for (size_t i = 0; i < mesh->ends.count; i++)
		mesh->ends.items[i].next = i;
	if (mesh->ends.count)
		qsort_r(mesh->ends.items, mesh->ends.count, sizeof(struct mesh_end),
			compare_mentions, mesh->hosts.items);
	join_documents(mesh, same);
	merge_hosts(mesh, same, moved);
	merge_ends(mesh, moved, moved_ends);
	free(same);
	free(moved);
}

static void name_hosts(struct mesh *mesh)
{
	origin_list origins = { 0 };

	ARRAY_FOR_EACH(host, mesh->hosts)
		if (host->origin.path)
			mesh->failed |= ARRAY_APPEND(origins, &host->origin) != 0;
	origins_find_namesakes(&origins);
	ARRAY_FOR_EACH(host, mesh->hosts)
		host->name = origin_name(&host->origin);
	free(origins.items);
}

static void link_ends(struct mesh *mesh)
{
	struct mesh_end *all = mesh->ends.items;

	for (size_t i = mesh->ends.count; i--;) {
		struct mesh_host *host = &mesh->hosts.items[all[i].host];
		size_t other = host->first_end;

		while (other != MESH_NONE && (!all[i].device[0] || all[other].port != all[i].port ||
					      strcmp(all[other].device, all[i].device) != 0))
			other = all[other].next;
		all[i].port_end = other == MESH_NONE ? i : all[other].port_end;
		all[i].next = host->first_end;
		host->first_end = i;
	}
}

void mesh_resolve(struct mesh *mesh, const struct cluster *cluster)
{
	add_recordings(mesh, cluster);
	if (!mesh->failed)
		merge(mesh);
	if (!mesh->failed)
		mesh_find_peers(mesh);
	if (mesh->failed)
		return;
	name_hosts(mesh);
	link_ends(mesh);
	mesh_count(mesh);
}
