/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The entry points of the engine. They pass recordings to the inventory and ping results to the
 * mesh, run the checks of both, and sum up what was compared.
 */
#include "cluster/cluster.h"

#include "cluster/inventory.h"
#include "cluster/mesh.h"

struct cluster {
	struct inventory inventory;
	struct mesh mesh;
	struct cluster_summary summary;
};

const char *const *cluster_finding_ids(void)
{
	return cluster_ids;
}

struct cluster *cluster_new(const struct config *config)
{
	struct cluster *cluster = calloc(1, sizeof(*cluster));

	if (cluster)
		cluster->inventory.config = config;
	return cluster;
}

void cluster_free(struct cluster *cluster)
{
	if (!cluster)
		return;
	free(cluster->summary.hosts.items);
	free(cluster->summary.skipped.items);
	free(cluster->summary.results.items);
	mesh_free(&cluster->mesh);
	inventory_free(&cluster->inventory);
	free(cluster);
}

int cluster_join_subnet(struct cluster *cluster, const struct range *range)
{
	return ARRAY_APPEND(cluster->inventory.joined, *range);
}

int cluster_add_host(struct cluster *cluster, const struct cluster_source *source,
		     struct host *host, struct error *error)
{
	return inventory_add(&cluster->inventory, source->path, source->line, host, error);
}

int cluster_add_result(struct cluster *cluster, const struct cluster_source *source,
		       struct json_object *root, struct error *error)
{
	return mesh_read(&cluster->mesh, source->path, source->line, root, error);
}

int cluster_add_empty_result(struct cluster *cluster, const char *path)
{
	return ARRAY_APPEND(cluster->mesh.empty_files, path);
}

static int compare_names(const void *left, const void *right)
{
	return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* Lists the hosts that wrote a result or were probed. Returns false if they do not fit. */
static bool choose_matrix_hosts(struct cluster_matrix *matrix, const struct mesh *mesh)
{
	ARRAY_FOR_EACH(host, mesh->hosts) {
		if (!host->has_result && !mesh_tried(&host->counts, MESH_TO))
			continue;
		if (matrix->count == CLUSTER_MATRIX_HOSTS)
			return false;
		matrix->names[matrix->count++] = host->name;
	}
	array_sort(matrix->names, matrix->count, sizeof(*matrix->names), compare_names);
	return true;
}

static size_t matrix_index(const struct cluster_matrix *matrix, const struct mesh_host *host)
{
	size_t index = 0;

	while (index + 1 < matrix->count && matrix->names[index] != host->name)
		index++;
	return index;
}

static void fill_matrix(struct cluster_matrix *matrix, const struct mesh *mesh)
{
	if (!mesh->paths.count || !choose_matrix_hosts(matrix, mesh)) {
		matrix->count = 0;
		return;
	}
	ARRAY_FOR_EACH(path, mesh->paths) {
		const size_t from = matrix_index(matrix, mesh_host_of(mesh, path, MESH_FROM));
		const size_t to = matrix_index(matrix, mesh_host_of(mesh, path, MESH_TO));
		struct cluster_cell *cell = &matrix->cells[from][to];

		cell->paths += !path->crosses_rails;
		cell->failed += !path->crosses_rails && path->failed;
		cell->is_unconfirmed |=
			path->is_unknown[MESH_STEP_RDMA] || path->server != MESH_SERVER_FINE;
		matrix->omits_crossings |= path->crosses_rails;
		matrix->has_unconfirmed |= cell->is_unconfirmed;
	}
}

static int summarise_hosts(struct cluster_summary *summary, const struct inventory *inventory)
{
	summary->uncompared_rails = inventory->uncompared;
	ARRAY_FOR_EACH(node, inventory->nodes)
		if (ARRAY_APPEND(summary->hosts,
				 { node->name, node->origin.path, node->active_ports }))
			return -ENOMEM;
	ARRAY_FOR_EACH(id, inventory->skipped)
		if (ARRAY_APPEND(summary->skipped, cluster_ids[*id]))
			return -ENOMEM;
	return 0;
}

static int summarise_results(struct cluster_summary *summary, const struct mesh *mesh)
{
	summary->paths = mesh->paths.count;
	summary->failed_paths = mesh->failures;
	summary->unconfirmed_paths = mesh->unconfirmed;
	summary->has_left_out_ports = mesh->left_out.count > 0;
	fill_matrix(&summary->matrix, mesh);
	ARRAY_FOR_EACH(host, mesh->hosts) {
		const struct cluster_result result = {
			.name = host->name,
			.file = host->origin.path,
			.paths = mesh_tried(&host->counts, MESH_FROM),
			.failed = host->counts.failing[MESH_FROM],
		};

		if (host->has_result && ARRAY_APPEND(summary->results, result))
			return -ENOMEM;
	}
	return 0;
}

const struct cluster_summary *cluster_run(struct cluster *cluster, struct findings *findings)
{
	struct inventory *inventory = &cluster->inventory;
	struct mesh *mesh = &cluster->mesh;

	inventory->findings = findings;
	inventory_name_nodes(inventory);
	/* The mesh reads the recordings' addresses first, because the checks reorder them. */
	if (mesh->results)
		mesh_resolve(mesh, inventory);
	inventory_check(inventory);
	if (mesh->results)
		mesh_diagnose(mesh, findings);
	if (mesh->failed || summarise_hosts(&cluster->summary, inventory) ||
	    summarise_results(&cluster->summary, mesh))
		findings->failed = true;
	return &cluster->summary;
}
