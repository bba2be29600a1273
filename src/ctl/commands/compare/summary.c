/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/summary.h"

#include "ctl/commands/compare/groups.h"
#include "ctl/commands/compare/mesh/matrix.h"
#include "ctl/output/findings.h"

static void write_recorded_hosts(struct json_writer *json, const struct cluster *cluster)
{
	json_begin_array(json, "hosts");
	ARRAY_FOR_EACH(node, cluster->nodes) {
		json_begin_object(json, NULL);
		json_add_text(json, "name", node->name);
		json_add_text(json, "file", node->origin.path);
		json_add_number(json, "active_ports", node->active_ports);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_results(struct json_writer *json, const struct mesh *mesh)
{
	json_begin_array(json, "results");
	ARRAY_FOR_EACH(host, mesh->hosts) {
		if (mesh->failed || !host->has_result)
			continue;
		json_begin_object(json, NULL);
		json_add_text(json, "name", host->name);
		json_add_text(json, "file", host->origin.path);
		json_add_number(json, "paths", (int64_t)mesh_tried(&host->counts, MESH_FROM));
		json_add_number(json, "failed", (int64_t)host->counts.failing[MESH_FROM]);
		json_end_object(json);
	}
	json_end_array(json);
}

void summary_write_json(struct buffer *out, const struct cluster *cluster, const struct mesh *mesh)
{
	struct json_writer json = json_begin_document(out);

	findings_write_json(&json, cluster->findings);
	findings_write_notes_json(&json, cluster->findings);
	json_begin_array(&json, "skipped");
	ARRAY_FOR_EACH(id, cluster->skipped)
		json_add_text(&json, NULL, *id);
	json_end_array(&json);
	write_recorded_hosts(&json, cluster);
	write_results(&json, mesh);
	json_end_document(&json);
}

static void write_scope(struct buffer *scope, const struct cluster *cluster,
			const struct mesh *mesh)
{
	const size_t recorded = cluster->nodes.count;
	size_t probing = 0;

	ARRAY_FOR_EACH(host, mesh->hosts)
		probing += host->has_result;
	if (recorded)
		buffer_printf(scope, " across %zu host%s%s", recorded, plural(recorded),
			      probing ? " and" : "");
	if (probing)
		buffer_printf(scope, " in %zu path%s from %zu host%s", mesh->paths.count,
			      plural(mesh->paths.count), probing, plural(probing));
	if (mesh->unconfirmed)
		buffer_printf(scope, "; %zu path%s not tested over RDMA", mesh->unconfirmed,
			      plural(mesh->unconfirmed));
	if (cluster->uncompared)
		buffer_printf(scope, "; %zu rail%s not compared", cluster->uncompared,
			      plural(cluster->uncompared));
}

/* "No findings" is only for rails that were all compared or tested. */
static const char *describe_success(const struct cluster *cluster, const struct mesh *mesh)
{
	if (cluster->nodes.count == 1 && !mesh->results)
		return "Nothing to compare";
	if (mesh->unconfirmed || mesh->left_out.count)
		return "Nothing failed";
	return cluster->uncompared ? "No differences in what was compared" : "No findings";
}

void summary_write_text(struct buffer *out, const struct cluster *cluster, const struct mesh *mesh)
{
	struct buffer scope = { 0 };

	write_scope(&scope, cluster, mesh);
	mesh_write_matrix(out, mesh);
	findings_write_text_with(out, cluster->findings, describe_success(cluster, mesh),
				 buffer_text(&scope));
	out->failed |= scope.failed;
	buffer_free(&scope);
}

void summary_name_skipped(const struct cluster *cluster)
{
	struct buffer names = { 0 };

	ARRAY_FOR_EACH(id, cluster->skipped)
		buffer_add_text(buffer_next_item(&names, ", "), *id);
	if (cluster->skipped.count)
		complain("not checked on every host, for lack of data: %s. See "
			 "rdma-mapctl-compare(8).",
			 buffer_text(&names));
	buffer_free(&names);
}
