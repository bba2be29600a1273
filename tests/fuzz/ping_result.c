/* SPDX-License-Identifier: BSD-2-Clause */
/* Fuzzes how compare reads the results of ping, and what it concludes from those it accepts. */
#include "cluster/cluster.h"
#include "cluster/inventory.h"
#include "cluster/mesh.h"
#include "ctl/output/findings.h"
#include "harness.h"

/* Gives each result to both. The mesh shows the paths, which the cluster's interface hides. */
static bool read_results(struct cluster *cluster, struct mesh *mesh, const char *text, size_t size)
{
	const struct cluster_source source = { .path = "-" };
	struct json_tokener *reader = json_reader_new();
	int err = 0;

	for (size_t offset = 0; !err && offset < size;) {
		struct error error = { "" };
		struct json_object *root = json_read_next(reader, text, size, &offset, &error);

		err = root ? cluster_add_result(cluster, &source, root, &error) : -EINVAL;
		if (!err)
			err = mesh_read(mesh, source.path, source.line, root, &error);
		assert(!err || error.text[0]);
		json_object_put(root);
	}
	json_tokener_free(reader);
	return !err && mesh->results;
}

static void require_all_failures_explained(struct mesh *mesh)
{
	struct findings findings = { .ids = cluster_finding_ids() };

	mesh_resolve(mesh, &(const struct inventory){ 0 });
	mesh_diagnose(mesh, &findings);
	ARRAY_FOR_EACH(path, mesh->paths)
		assert((path->outcome == MESH_FAILED) == path->explained);
	findings_free(&findings);
}

static void require_printable(const struct findings *findings)
{
	struct buffer out = { 0 };
	struct json_writer json = json_begin_document(&out);

	findings_write_json(&json, findings);
	findings_write_notes_json(&json, findings);
	json_end_document(&json);
	require_json(out.data, out.length);
	findings_write_text(&out, findings, "No findings", "");
	buffer_free(&out);
}

static void check_cluster(struct cluster *cluster)
{
	struct findings findings = { .ids = cluster_finding_ids() };
	const struct cluster_summary *summary = cluster_run(cluster, &findings);

	assert(!summary->failed_paths ||
	       findings.list.count > findings_count(&findings, SEVERITY_NOTE));
	ARRAY_FOR_EACH(finding, findings.list)
		assert(finding->groups.count);
	ARRAY_FOR_EACH(result, summary->results)
		assert(result->name[0] && result->file[0] && result->failed <= result->paths);
	require_printable(&findings);
	findings_free(&findings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct config config = { 0 };
	struct cluster *cluster = cluster_new(&config);
	struct mesh mesh = { 0 };

	if (read_results(cluster, &mesh, (const char *)data, size)) {
		require_all_failures_explained(&mesh);
		check_cluster(cluster);
	}
	mesh_free(&mesh);
	cluster_free(cluster);
	return 0;
}
