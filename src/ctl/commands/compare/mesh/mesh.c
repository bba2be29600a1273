/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/mesh/mesh.h"

size_t mesh_keep_text(struct mesh *mesh, const char *text)
{
	const size_t start = mesh->texts.length;

	if (!*text)
		return 0;
	buffer_add(&mesh->texts, text, strlen(text) + 1);
	mesh->failed |= mesh->texts.failed;
	return mesh->texts.failed ? 0 : start + 1;
}

const char *mesh_text(const struct mesh *mesh, size_t kept)
{
	return kept ? mesh->texts.data + kept - 1 : "";
}

struct mesh_host *mesh_add_host(struct mesh *mesh, struct origin *origin, const char *hostname)
{
	struct mesh_host *host = ARRAY_ADD(mesh->hosts);

	mesh->failed |= !host;
	if (host)
		*host = (struct mesh_host){ origin_take(origin, hostname), .first_end = MESH_NONE };
	return host;
}

struct mesh_end *mesh_add_end(struct mesh *mesh, size_t host, const struct ip_address *address)
{
	struct mesh_end *end = ARRAY_ADD(mesh->ends);

	mesh->failed |= !end;
	if (end)
		*end = (struct mesh_end){ *address, .prefix_len = -1, .port = -1, .host = host,
					  .rail = MESH_NONE };
	return end;
}

struct mesh_end *mesh_end_of(const struct mesh *mesh, const struct mesh_path *path,
			     enum mesh_side side)
{
	return &mesh->ends.items[path->ends[side]];
}

struct mesh_host *mesh_host_of(const struct mesh *mesh, const struct mesh_path *path,
			       enum mesh_side side)
{
	return &mesh->hosts.items[mesh_end_of(mesh, path, side)->host];
}

bool mesh_end_is_down(const struct mesh_end *end)
{
	return end->state == RDMAMAP_STATE_DOWN || end->state == RDMAMAP_STATE_UNUSABLE;
}

static void count_path(struct mesh_counts *counts, const struct mesh_path *path,
		       enum mesh_side side)
{
	counts->working[side] += !path->failed;
	counts->failing[side] += path->failed;
}

void mesh_count(struct mesh *mesh)
{
	ARRAY_FOR_EACH(host, mesh->hosts)
		host->counts = (struct mesh_counts){ 0 };
	ARRAY_FOR_EACH(end, mesh->ends)
		end->counts = (struct mesh_counts){ 0 };
	ARRAY_FOR_EACH(path, mesh->paths)
		for (enum mesh_side side = MESH_FROM; !path->crosses_rails && side <= MESH_TO;
		     side++) {
			count_path(&mesh_end_of(mesh, path, side)->counts, path, side);
			count_path(&mesh_host_of(mesh, path, side)->counts, path, side);
		}
}

size_t mesh_working(const struct mesh_counts *counts)
{
	return counts->working[MESH_FROM] + counts->working[MESH_TO];
}

size_t mesh_tried(const struct mesh_counts *counts, enum mesh_side side)
{
	return counts->working[side] + counts->failing[side];
}

bool mesh_is_tried(const struct mesh_counts *counts)
{
	return mesh_tried(counts, MESH_FROM) || mesh_tried(counts, MESH_TO);
}

void mesh_write_port(struct buffer *out, const struct mesh_end *end)
{
	if (end->device[0] && end->port >= 0)
		buffer_printf(out, "%s:%d", end->device, end->port);
	else if (end->address.family)
		buffer_add_text(out, IP_TEXT(&end->address));
	else
		buffer_add_text(out, end->is_no_rail ? "(no rail)" : "(no address)");
}

void mesh_write_end(struct buffer *out, const struct mesh *mesh, const struct mesh_end *end)
{
	const struct mesh_host *host = &mesh->hosts.items[end->host];

	buffer_add_text(out, host->name);
	if (host->is_nameless)
		return;
	buffer_add_text(out, " ");
	mesh_write_port(out, end);
}

void mesh_free(struct mesh *mesh)
{
	ARRAY_FOR_EACH(host, mesh->hosts)
		origin_free(&host->origin);
	free(mesh->hosts.items);
	free(mesh->ends.items);
	free(mesh->paths.items);
	free(mesh->rails.items);
	free(mesh->left_out.items);
	free(mesh->empty_files.items);
	buffer_free(&mesh->texts);
	*mesh = (struct mesh){ 0 };
}
