/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdio.h>

#include "ctl/commands/compare/cluster.h"
#include "ctl/output/findings.h"

/* clang-format off */
static const char *const ids[] = {
	"duplicate-address", "missing-rail", "rare-subnet", "missing-port",
	"mtu-differs", "rdma-mtu-differs", "gid-type-differs", "gid-index-differs",
	"pkey-differs", "pkey-table-differs", "device-name-differs",
	NULL,
};
/* clang-format on */

static int take_subnet(struct cluster *cluster, const char *text)
{
	struct range *range = ARRAY_ADD(cluster->joined);

	if (!range)
		return fail_out_of_memory();
	if (!range_parse(range, text))
		return fail(STATUS_BAD_INPUT,
			    "--subnet needs a range such as 10.8.0.0/16, not \"%s\"", text);
	return STATUS_OK;
}

static int take_options(struct cluster *cluster, const struct invocation *invocation)
{
	const struct source *source = &invocation->source;
	int status = findings_start(&cluster->findings, invocation, ids);
	struct error error;

	if (!status && (source->replay || source->directory || source->direct))
		return fail(STATUS_BAD_INPUT, "compare reads only the recordings that are its "
					      "arguments; make one with rdma-mapctl record");
	ARRAY_FOR_EACH(option, invocation->options)
		if (!status && strcmp(option->name, "--subnet") == 0)
			status = take_subnet(cluster, option->value);
	if (!status && config_load(&cluster->config, NULL, true, &error))
		return fail(STATUS_BAD_INPUT, "%s", error.text);
	return status;
}

/* Hosts that could not be reached leave empty files: name them all at once. */
static int load(struct cluster *cluster, const struct invocation *invocation)
{
	int status = STATUS_OK;

	ARRAY_FOR_EACH(path, invocation->arguments) {
		const int result = cluster_add(cluster, *path);

		if (result == STATUS_NO_MAP)
			return result;
		status = status ? status : result;
	}
	cluster_name_nodes(cluster);
	return status;
}

static void write_json(struct buffer *out, const struct cluster *cluster)
{
	struct json_writer json = json_begin_document(out);

	findings_write_json(&json, &cluster->findings);
	json_begin_array(&json, "hosts");
	ARRAY_FOR_EACH(node, cluster->nodes) {
		json_begin_object(&json, NULL);
		json_add_text(&json, "name", node->name);
		json_add_text(&json, "file", node->path);
		json_add_number(&json, "active_ports", node->active_ports);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_document(&json);
}

static void write_text(struct buffer *out, const struct cluster *cluster)
{
	char scope[48];

	snprintf(scope, sizeof(scope), " across %zu host%s", cluster->nodes.count,
		 cluster->nodes.count == 1 ? "" : "s");
	findings_write_text(out, &cluster->findings, scope);
}

static int run(struct invocation *invocation)
{
	struct cluster cluster = { 0 };
	struct buffer out = { 0 };
	int status = take_options(&cluster, invocation);

	if (!status)
		status = load(&cluster, invocation);
	if (!status) {
		cluster_check(&cluster);
		(invocation->json ? write_json : write_text)(&out, &cluster);
		status = findings_finish(&cluster.findings, &out);
	}
	findings_free(&cluster.findings);
	cluster_free(&cluster);
	return status;
}

const struct command command_compare = {
	.name = "compare",
	.arguments = "FILE...",
	.summary = "Find where the recordings of a cluster's hosts differ or collide.",
	.options =
		(const struct command_option[]){
			{ "--subnet", "RANGE", "take this routed range for one subnet", 0 },
			FINDINGS_IGNORE_OPTION,
			{ 0 },
		},
	.run = run,
	.min_arguments = 1,
	.max_arguments = ANY_NUMBER,
	.takes = TAKES_JSON,
};
