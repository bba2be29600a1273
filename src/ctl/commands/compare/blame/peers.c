/* SPDX-License-Identifier: BSD-2-Clause */
/* What a peer lacks for a test, which is no fault of the way to it. */
#include "ctl/commands/compare/blame/stages.h"

static void add_fault_of_address(struct analysis *analysis, const struct observation *all,
				 size_t count)
{
	analysis_add_fault(analysis, FAULT_NO_ADDRESS, all->candidate, all, count);
}

static bool lacks_peer_address(const struct mesh_path *path)
{
	return path->lacks_route && !path->peer.family;
}

/* Such a host has no rail for its own paths either. */
void blame_addresses(struct analysis *analysis)
{
	struct mesh *mesh = analysis->mesh;

	ARRAY_FOR_EACH(path, analysis->open)
		mesh_host_of(mesh, *path, MESH_TO)->lacks_address |= lacks_peer_address(*path);
	ARRAY_FOR_EACH(path, analysis->open) {
		const struct mesh_end *from = mesh_end_of(mesh, *path, MESH_FROM);

		if (lacks_peer_address(*path))
			analysis_observe(analysis, (struct observation){
							   mesh_end_of(mesh, *path, MESH_TO)->host,
							   .path = *path });
		else if (from->is_no_rail && mesh->hosts.items[from->host].lacks_address)
			analysis_observe(analysis,
					 (struct observation){ from->host, .path = *path });
	}
	analysis_evaluate(analysis, add_fault_of_address);
}

static void add_fault_of_server(struct analysis *analysis, const struct observation *all,
				size_t count)
{
	analysis_add_fault(analysis,
			   all->path->server == MESH_SERVER_ABSENT ? FAULT_NO_SERVER
								   : FAULT_SERVER_FAILED,
			   all->candidate, all, count);
}

void blame_servers(struct analysis *analysis)
{
	const struct mesh *mesh = analysis->mesh;

	for (enum mesh_server server = MESH_SERVER_ABSENT; server <= MESH_SERVER_FAILED; server++) {
		ARRAY_FOR_EACH(path, mesh->paths)
			if (path->server == server)
				analysis_observe(analysis,
						 (struct observation){
							 mesh_end_of(mesh, path, MESH_TO)->host,
							 .path = path });
		analysis_evaluate(analysis, add_fault_of_server);
	}
}
