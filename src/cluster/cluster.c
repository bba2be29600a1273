/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The entry points of the engine. They pass recordings to the inventory and ping results to the
 * mesh, run the checks of both, and sum up what was compared.
 */
#include "cluster/cluster.h"

#include "cluster/inventory.h"
#include "cluster/mesh.h"
#include "map/map.h"
#include "rails/port.h"

struct cluster {
	const struct config *config;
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
		cluster->config = config;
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

void cluster_limit_to_rails(struct cluster *cluster)
{
	cluster->inventory.only_rails = true;
}

void cluster_pin_gid_index(struct cluster *cluster)
{
	cluster->inventory.pins_gid_index = true;
}

static int add_survey(struct inventory *inventory, const struct cluster_source *source,
		      const struct survey *survey, struct json_object *doctor, struct error *error)
{
	const size_t first = inventory->attachments.count;
	const int err = inventory_add(inventory, source->path, source->line, survey, error);

	if (err)
		return err;
	if (history_note(inventory, first, survey))
		return error_set(error, -ENOMEM, "out of memory");

	struct node *node = &inventory->nodes.items[inventory->nodes.count - 1];

	return doctor ? health_read(inventory, node, doctor, error)
		      : health_examine(inventory, node, survey, error);
}

int cluster_add_host(struct cluster *cluster, const struct cluster_source *source,
		     struct host *host, struct json_object *doctor, struct error *error)
{
	struct snapshot map = { 0 };
	struct survey survey;

	host_declare_rails(host, cluster->config);

	int err = map_build(&map, host, cluster->config, MAP_REPLAY, error);

	if (err)
		return err;
	if (survey_take(&survey, host, &map))
		err = error_set(error, -ENOMEM, "out of memory");
	else
		err = add_survey(&cluster->inventory, source, &survey, doctor, error);
	survey_free(&survey);
	snapshot_free(&map);
	return err;
}

int cluster_add_result(struct cluster *cluster, const struct cluster_source *source,
		       struct json_object *root, struct error *error)
{
	return mesh_read(&cluster->mesh, source->path, source->line, root, error);
}

int cluster_add_empty_result(struct cluster *cluster, const char *path)
{
	return mesh_add_silence(&cluster->mesh, MESH_FILE_EMPTY, path, "empty file");
}

int cluster_add_absent_host(struct cluster *cluster, const char *name, const char *why)
{
	return mesh_add_silence(&cluster->mesh, MESH_ABSENT, name, why);
}

int cluster_add_lost_result(struct cluster *cluster, const char *name, const char *why)
{
	return mesh_add_silence(&cluster->mesh, MESH_RESULT_LOST, name, why);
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
		cell->failed += !path->crosses_rails && path->outcome == MESH_FAILED;
		cell->unproved += path->outcome == MESH_UNPROVED;
		matrix->omits_crossings |= path->crosses_rails;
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
		if (ARRAY_APPEND(summary->skipped, *id))
			return -ENOMEM;
	return 0;
}

static int summarise_results(struct cluster_summary *summary, const struct mesh *mesh)
{
	struct cluster_result *all = calloc(mesh->hosts.count + 1, sizeof(*all));
	int err = 0;

	if (!all)
		return -ENOMEM;
	summary->paths = mesh->paths.count;
	summary->has_left_out_ports = mesh->left_out.count > 0;
	fill_matrix(&summary->matrix, mesh);
	ARRAY_FOR_EACH(path, mesh->paths) {
		struct cluster_result *result = &all[mesh_end_of(mesh, path, MESH_FROM)->host];

		summary->failed_paths += path->outcome == MESH_FAILED;
		summary->unproved_paths += path->outcome == MESH_UNPROVED;
		result->paths += !path->crosses_rails;
		result->failed += !path->crosses_rails && path->outcome == MESH_FAILED;
		result->unproved += path->outcome == MESH_UNPROVED;
	}
	for (size_t i = 0; !err && i < mesh->hosts.count; i++) {
		all[i].name = mesh->hosts.items[i].name;
		all[i].file = mesh->hosts.items[i].origin.path;
		if (mesh->hosts.items[i].has_result)
			err = ARRAY_APPEND(summary->results, all[i]);
	}
	free(all);
	return err;
}

const struct cluster_summary *cluster_run(struct cluster *cluster, struct findings *findings)
{
	struct inventory *inventory = &cluster->inventory;
	struct mesh *mesh = &cluster->mesh;

	inventory->findings = findings;
	history_check(inventory);
	/* The mesh reads the recordings' addresses first, because the checks reorder them. */
	if (mesh->results)
		mesh_resolve(mesh, inventory);
	inventory_check(inventory);
	mesh_report_silent_hosts(mesh, findings);
	if (mesh->results) {
		mesh_follow_cables(mesh, inventory);
		mesh_diagnose(mesh, findings);
	}
	health_report(inventory);
	if (mesh->failed || summarise_hosts(&cluster->summary, inventory) ||
	    summarise_results(&cluster->summary, mesh))
		findings->failed = true;
	return &cluster->summary;
}
