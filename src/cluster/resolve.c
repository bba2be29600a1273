/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Joins the separate results of ping into one graph. It decides which documents describe the same
 * host, whose address each peer is, and which ends are on the same rail.
 */
#include <stdio.h>

#include "cluster/inventory.h"
#include "cluster/mesh.h"
#include "util/text.h"

static bool names_an_end(const struct attachment *each)
{
	return each->address.family && each->device[0];
}

/*
 * Adds the RDMA addresses of the recorded hosts, so that a peer that wrote no result still has a
 * name. A recording without such addresses is skipped, since nothing could tie it to a result.
 */
static void add_recordings(struct mesh *mesh, const struct inventory *inventory)
{
	size_t last = MESH_NONE;

	ARRAY_FOR_EACH(each, inventory->attachments) {
		const struct node *node = &inventory->nodes.items[each->node];

		if (!names_an_end(each))
			continue;
		if (each->node != last &&
		    !mesh_add_host(mesh, node->name, 0, node->origin.hostname))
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

/*
 * Orders ends by address and hostname. Among equals, ends from results come before those from
 * recordings, and active ones first. While ends are merged, their member next is their old index.
 */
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

/* Two documents describe one host if they share an address and their hostnames do not conflict. */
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

/* Keeps the first document of each host, and fills @moved with the new index of each old one. */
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
		if (!all[moved[i]].unprobed)
			all[moved[i]].why_unprobed = all[i].why_unprobed;
		all[moved[i]].unprobed += all[i].unprobed;
		all[moved[i]].unfinished += all[i].unfinished;
		origin_free(&all[i].origin);
	}
	mesh->hosts.count = kept;
	ARRAY_FOR_EACH(line, mesh->left_out)
		line->host = moved[line->host];
}

/* Keeps one end for each address of a host, and fills @moved with the new index of each old one. */
static void merge_ends(struct mesh *mesh, const size_t *moved_hosts, size_t *moved)
{
	struct mesh_end *all = mesh->ends.items;
	size_t kept = 0;

	ARRAY_FOR_EACH(end, mesh->ends) {
		struct mesh_end *last = kept ? &all[kept - 1] : NULL;
		const size_t former = end->next;

		end->host = moved_hosts[end->host];
		if (!last || last->host != end->host || !ip_equal(&last->address, &end->address))
			all[kept++] = *end;
		else if (!last->state && end->state)
			*last = *end;
		moved[former] = kept - 1;
	}
	mesh->ends.count = kept;
	ARRAY_FOR_EACH(path, mesh->paths)
		path->ends[MESH_FROM] = moved[path->ends[MESH_FROM]];
}

static void merge_documents(struct mesh *mesh)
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

/*
 * An end has a state if its own host has listed it. A link-local address need only be unique on its
 * link, so several hosts may have it.
 */
static void mark_duplicates(struct mesh *mesh)
{
	struct mesh_end *all = mesh->ends.items;

	for (size_t start = 0, end; start < mesh->ends.count; start = end) {
		size_t listed = 0;

		end = RUN_END(mesh->ends, start, mesh_compare_addresses);
		if (!all[start].address.family || ip_is_link_local(&all[start].address))
			continue;
		for (size_t i = start; i < end; i++)
			listed += all[i].state != 0;
		for (size_t i = start; i < end; i++)
			all[i].is_duplicate = listed > 1 && all[i].state;
	}
}

/* A path to an address that no document has. */
struct unknown_peer {
	struct mesh_path *path;
	const char *name; /* what ping called the peer, if anything */
};

/* The name of either a known host or the end of an unknown peer. The other index is MESH_NONE. */
struct named_peer {
	const char *name;
	size_t host;
	size_t end;
};

typedef ARRAY(struct named_peer) named_peers;

static int compare_with_end(const void *address, const void *end)
{
	return memcmp(address, &((const struct mesh_end *)end)->address, sizeof(struct ip_address));
}

/* Returns the end with @address, or MESH_NONE. If two hosts have it, prefers one where it is up. */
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

/* Among the paths to one peer, those that know its device and its name come first. */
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

/* Adds an end for the peer that @all lead to. A peer without a name gets a host of its own. */
static void add_unknown_peer(struct mesh *mesh, const struct unknown_peer *all, size_t count,
			     named_peers *names)
{
	struct mesh_end *end = mesh_add_end(mesh, MESH_NONE, &all->path->peer);
	const size_t index = mesh->ends.count - 1;

	if (!end)
		return;
	TEXT_COPY(end->device, mesh_text(mesh, all->path->peer_device));
	end->port = all->path->peer_port;
	for (size_t i = 0; i < count; i++)
		all[i].path->ends[MESH_TO] = index;
	if (*all->name) {
		mesh->failed |= ARRAY_APPEND(*names, { all->name, MESH_NONE, index }) != 0;
		return;
	}

	struct mesh_host *host = mesh_add_host(mesh, NULL, 0, IP_TEXT(&end->address));

	if (host)
		host->is_nameless = true;
	end->host = mesh->hosts.count - 1;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct named_peer *)left)->name,
		      ((const struct named_peer *)right)->name);
}

/* @all share a name. If exactly one known host has that name, the ends among them belong to it. */
static void find_known_host(struct mesh *mesh, const struct named_peer *all, size_t count)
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

/* Gives the end of each named peer a host. It adds a host for each name that is still unknown. */
static void find_hosts(struct mesh *mesh, named_peers *names)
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
	ARRAY_FOR_EACH(named, *names) {
		if (named->end == MESH_NONE || mesh->ends.items[named->end].host != MESH_NONE)
			continue;
		if (!last || strcmp(last, named->name) != 0)
			mesh_add_host(mesh, NULL, 0, named->name);
		last = named->name;
		mesh->ends.items[named->end].host = mesh->hosts.count - 1;
	}
}

/* Sets the far end of every path. The ends must be sorted by address. */
static void find_peers(struct mesh *mesh)
{
	ARRAY(struct unknown_peer) unknown = { 0 };
	named_peers names = { 0 };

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

static void mark_silent_hosts(struct mesh *mesh)
{
	ARRAY_FOR_EACH(silent, mesh->silent_hosts)
		ARRAY_FOR_EACH(host, mesh->hosts)
			if (strcmp(host->name, mesh_text(mesh, silent->name)) == 0)
				host->silence = silent->silence;
}

/* Builds each host's list of ends, and picks one end to represent each port. */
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

/* An end whose subnet is known. */
struct rail_label {
	struct mesh_end *end;
	struct range subnet;
	struct mesh_rail as; /* a rail that is named after this end's netdev or device */
};

typedef ARRAY(struct rail_label) rail_labels;

struct rail_usage {
	size_t host;	/* any host that is on the rail */
	bool is_shared; /* more than one host is on it */
	size_t subnets;
	struct range subnet; /* the last subnet that was counted */
	bool owns_subnet;    /* no other rail is in that subnet */
};

static int compare_label_names(const void *left, const void *right)
{
	return strverscmp(((const struct rail_label *)left)->as.name,
			  ((const struct rail_label *)right)->as.name);
}

static int compare_label_subnets(const void *left, const void *right)
{
	return compare_ranges(&((const struct rail_label *)left)->subnet,
			      &((const struct rail_label *)right)->subnet);
}

static int compare_label_hosts(const void *left, const void *right)
{
	const struct rail_label *a = left;
	const struct rail_label *b = right;
	const int order = compare_label_subnets(left, right);

	return order ? order : COMPARE(a->end->host, b->end->host);
}

/* Names each end after its device or its netdev, and returns the number of different names. */
static size_t sort_by_name(rail_labels *labels, bool by_device)
{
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
	return RUN_COUNT(*labels, compare_label_names);
}

/* Makes a rail for each netdev name, or for each device name if the hosts agree better on those. */
static void place_by_name(struct mesh *mesh, rail_labels *labels)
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

/*
 * Returns the rail that most ends of a subnet are on, by a majority vote. Returns MESH_NONE if some
 * host has several ports in the subnet, because then it holds several rails.
 */
static size_t rail_of_subnet(const struct rail_label *all, size_t count)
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

static void place_in_subnet(const struct rail_label *all, size_t count, struct rail_usage *rails)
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

/* An end that shares its rail with no other host moves to the rail at the other end of @path. */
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

/* Corrects the rails that names gave. A rail that has a subnet to itself is named after it. */
static void refine_rails(struct mesh *mesh, rail_labels *labels, struct rail_usage *rails)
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

/*
 * A rail is made of the ends that have the same name on each host. A subnet with one port of each
 * host overrules the names. An end that neither of these places is placed by its paths.
 */
static void find_rails(struct mesh *mesh)
{
	rail_labels labels = { 0 };

	ARRAY_FOR_EACH(end, mesh->ends)
		if (end->prefix_len >= 0 &&
		    ARRAY_APPEND(labels,
				 { end, .subnet = range_around(&end->address, end->prefix_len) }))
			mesh->failed = true;
	place_by_name(mesh, &labels);

	struct rail_usage *rails = calloc(mesh->rails.count + 1, sizeof(*rails));

	mesh->failed |= !rails;
	if (!mesh->failed)
		refine_rails(mesh, &labels, rails);
	free(rails);
	free(labels.items);
}

void mesh_resolve(struct mesh *mesh, const struct inventory *inventory)
{
	add_recordings(mesh, inventory);
	if (!mesh->failed)
		merge_documents(mesh);
	if (!mesh->failed) {
		mark_duplicates(mesh);
		find_peers(mesh);
	}
	if (mesh->failed)
		return;
	name_hosts(mesh);
	mark_silent_hosts(mesh);
	link_ends(mesh);
	mesh_count(mesh);
	if (!mesh->failed)
		find_rails(mesh);
}

/* Returns true if @path had no route to a cable, and its host has no address on that cable. */
static bool misses_cable(const struct mesh *mesh, const struct mesh_path *path)
{
	const struct mesh_end *peer = mesh_end_of(mesh, path, MESH_TO);

	if (!path->lacks_route || !peer->is_on_cable)
		return false;
	for (size_t i = mesh_host_of(mesh, path, MESH_FROM)->first_end; i != MESH_NONE;
	     i = mesh->ends.items[i].next)
		if (ip_in_subnet(&mesh->ends.items[i].address, &peer->address, peer->prefix_len))
			return false;
	return true;
}

void mesh_follow_cables(struct mesh *mesh, const struct inventory *inventory)
{
	size_t kept = 0;

	if (mesh->failed)
		return;
	ARRAY_FOR_EACH(each, inventory->attachments)
		if (each->kind == GROUP_CABLE)
			ARRAY_FOR_EACH(end, mesh->ends)
				end->is_on_cable |= end->prefix_len >= 0 &&
						    ip_equal(&end->address, &each->address);
	ARRAY_FOR_EACH(path, mesh->paths) {
		if (!misses_cable(mesh, path)) {
			mesh->paths.items[kept++] = *path;
			continue;
		}
		mesh_host_of(mesh, path, MESH_FROM)->uncabled++;
		mesh->failures -= path->failed;
	}
	mesh->paths.count = kept;
	mesh_count(mesh);
}
