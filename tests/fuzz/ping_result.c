/* SPDX-License-Identifier: BSD-2-Clause */
/* Results of ping: of any that are accepted, each failing path is part of a finding. */
#include "ctl/commands/compare/blame/diagnose.h"
#include "ctl/commands/compare/ids.h"
#include "ctl/commands/compare/mesh/read.h"
#include "ctl/commands/compare/mesh/resolve.h"
#include "ctl/commands/compare/summary.h"
#include "harness.h"

static bool read_results(struct mesh *mesh, const char *text, size_t size)
{
	struct json_tokener *reader = json_reader_new();
	int err = 0;

	for (size_t offset = 0; !err && offset < size;) {
		struct error error = { "" };
		struct json_object *root = json_read_next(reader, text, size, &offset, &error);

		err = root ? mesh_read(mesh, &(struct origin){ .path = "-" }, root, &error)
			   : -EINVAL;
		assert(!err || error.text[0]);
		json_object_put(root);
	}
	json_tokener_free(reader);
	return !err && mesh->results;
}

static void check_mesh(struct mesh *mesh)
{
	struct findings findings = { .ids = compare_ids };
	const struct cluster cluster = { .findings = &findings };
	struct buffer out = { 0 };

	mesh_resolve(mesh, &cluster);
	mesh_diagnose(mesh, &findings);
	ARRAY_FOR_EACH(path, mesh->paths)
		assert(path->failed == path->explained);
	assert(!mesh->failures || findings.list.count > findings_count(&findings, SEVERITY_NOTE));
	ARRAY_FOR_EACH(finding, findings.list)
		assert(finding->groups.count);
	summary_write_json(&out, &cluster, mesh);
	require_json(out.data, out.length);
	summary_write_text(&out, &cluster, mesh);
	buffer_free(&out);
	findings_free(&findings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct mesh mesh = { 0 };

	if (read_results(&mesh, (const char *)data, size))
		check_mesh(&mesh);
	mesh_free(&mesh);
	return 0;
}
