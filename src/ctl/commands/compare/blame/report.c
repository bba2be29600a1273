/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/blame/report.h"

#include "ctl/commands/compare/blame/causes.h"
#include "ctl/commands/compare/blame/members.h"
#include "ctl/commands/compare/blame/wording.h"
#include "ctl/commands/compare/runs.h"

/* More culprits of one kind on one rail have a common cause, and get one finding. */
#define MAX_CULPRITS_APART 8
/* The identity of a fault that such a finding has reported. */
#define REPORTED (MESH_NONE - 1)

static size_t host_of(const struct mesh *mesh, const struct blame_fault *fault)
{
	if (fault_is_of_end(fault->kind))
		return mesh->ends.items[fault->culprit].host;
	return fault_is_of_host(fault->kind) ? fault->culprit : MESH_NONE;
}

static void write_pair(struct buffer *out, const char *one, const char *other)
{
	const bool swap = strverscmp(one, other) > 0;

	buffer_printf(out, "%s and %s", swap ? other : one, swap ? one : other);
}

static void write_subject(struct buffer *out, const struct mesh *mesh,
			  const struct blame_fault *fault)
{
	const size_t hosts = mesh->hosts.count;

	if (fault_is_of_rail(fault->kind))
		buffer_add_text(out, mesh->rails.items[fault->culprit].name);
	else if (fault_is_of_host(fault->kind))
		buffer_add_text(out, mesh->hosts.items[fault->culprit].name);
	else if (fault_is_of_end(fault->kind))
		mesh_write_end(out, mesh, &mesh->ends.items[fault->culprit]);
	else if (fault->kind == FAULT_PAIR)
		write_pair(out, mesh->hosts.items[fault->culprit / hosts].name,
			   mesh->hosts.items[fault->culprit % hosts].name);
	else
		buffer_add_text(out, "all rails");
}

static void add_other_way(struct buffer *evidence, const struct mesh_counts *counts,
			  enum fault_kind kind)
{
	const bool unreachable = kind == FAULT_HOST_UNREACHABLE || kind == FAULT_PORT_UNREACHABLE;
	const enum mesh_side side = unreachable ? MESH_FROM : MESH_TO;
	const char *way = unreachable ? "from" : "to";

	if (kind == FAULT_PORT_DOWN)
		return;
	if (kind == FAULT_PORT_UNRELIABLE)
		buffer_printf(evidence, " Of its %zu paths, %zu work.",
			      mesh_tried(counts, MESH_FROM) + mesh_tried(counts, MESH_TO),
			      mesh_working(counts));
	else if (counts->working[side])
		buffer_printf(evidence, " Paths %s it do work.", way);
	else if (counts->failing[side])
		buffer_printf(evidence, " Nor does any path %s it.", way);
}

static void add_peer_state(struct buffer *evidence, const struct blame_fault *fault)
{
	if (fault->is_only_partner)
		buffer_add_text(evidence, " Its peers were tried with no other here, so the "
					  "switches may be at fault instead.");
	else if (fault->kind != FAULT_PORT_DOWN && fault->kind != FAULT_PORT_UNRELIABLE)
		buffer_add_text(evidence, " Its peers work with others.");
}

static void add_address(struct buffer *evidence, const struct mesh *mesh,
			const struct mesh_end *end)
{
	if (!end->device[0] || !end->address.family || mesh->hosts.items[end->host].is_nameless)
		return;
	buffer_printf(evidence, " The address is %s%s%s.", IP_TEXT(&end->address),
		      end->netdev[0] ? ", on " : "", end->netdev);
}

/* Which ends of a pair's paths are known to work, at that side, with some other partner. */
static void add_likely_end(struct finding *finding, const struct mesh *mesh,
			   const struct blame_fault *fault)
{
	size_t untested = MESH_NONE;
	bool both = false;

	ARRAY_FOR_EACH(path, fault->paths)
		for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++) {
			const struct mesh_end *end = mesh_end_of(mesh, *path, side);

			if (end->counts.working[side])
				continue;
			both |= untested != MESH_NONE && untested != end->host;
			untested = end->host;
		}
	if (untested == MESH_NONE) {
		buffer_add_text(
			&finding->evidence,
			" Both ends work with others, so the fault is likely between them.");
		return;
	}
	if (both)
		buffer_add_text(&finding->evidence,
				" These results cannot tell which of the two is at fault.");
	else
		buffer_printf(&finding->evidence,
			      " %s is the likelier culprit, but it takes a third host to tell.",
			      mesh->hosts.items[untested].name);
	buffer_add_text(&finding->fix, " Run ping between each of them and a third host.");
}

static void add_missing_result(struct buffer *evidence, const struct mesh_host *peer)
{
	if (!peer->has_result && !mesh_working(&peer->counts))
		buffer_printf(evidence, " %s wrote no result, so it may be down.", peer->name);
}

static void add_common(struct buffer *evidence, struct mesh *mesh, const struct blame_fault *fault)
{
	const struct spread spread = paths_spread(mesh, &fault->paths);

	buffer_printf(evidence, " They are %zu of %zu paths, among %zu hosts.", fault->paths.count,
		      mesh->paths.count, spread.hosts);
	if (spread.common_host == MESH_NONE)
		return;
	buffer_add_text(evidence, " Each of them starts or ends at ");
	if (spread.common_end != MESH_NONE)
		mesh_write_end(evidence, mesh, &mesh->ends.items[spread.common_end]);
	else
		buffer_add_text(evidence, mesh->hosts.items[spread.common_host].name);
	buffer_add_text(evidence, ", which may be the culprit.");
}

/* The other faults of a host are stated by a result, and need no argument. */
static bool is_inferred_of_host(enum fault_kind kind)
{
	return kind == FAULT_HOST_UNREACHABLE || kind == FAULT_HOST_REACHES_NONE;
}

/* @all are of one culprit: several only for the addresses of a port. */
static void add_details(struct finding *finding, struct mesh *mesh, const struct blame_fault *all,
			size_t count)
{
	if (is_inferred_of_host(all->kind)) {
		add_other_way(&finding->evidence, &mesh->hosts.items[all->culprit].counts,
			      all->kind);
		add_peer_state(&finding->evidence, all);
	} else if (fault_is_of_end(all->kind)) {
		add_other_way(&finding->evidence, &mesh->ends.items[all->culprit].counts,
			      all->kind);
		add_peer_state(&finding->evidence, all);
		for (size_t i = 0; i < count; i++)
			add_address(&finding->evidence, mesh, &mesh->ends.items[all[i].culprit]);
	} else if (all->kind == FAULT_RAIL_FAILS && paths_spread(mesh, &all->paths).hosts == 3) {
		buffer_add_text(&finding->evidence,
				" Among three hosts, two bad ports look the same.");
	} else if (all->kind == FAULT_PAIR) {
		add_likely_end(finding, mesh, all);
		add_missing_result(&finding->evidence,
				   mesh_host_of(mesh, all->paths.items[0], MESH_TO));
	} else if (all->kind == FAULT_REST || all->kind == FAULT_ALL_FAIL) {
		add_common(&finding->evidence, mesh, all);
	}
}

static struct finding *start(struct findings *findings, enum fault_kind kind,
			     struct buffer *subject, const char *evidence)
{
	struct finding *finding =
		finding_add(findings, fault_wordings[kind].id,
			    fault_wordings[kind].is_warning ? SEVERITY_WARNING : SEVERITY_ERROR,
			    "%s", buffer_text(subject));

	findings->failed |= subject->failed;
	buffer_free(subject);
	buffer_add_text(&finding->evidence, evidence);
	buffer_add_text(&finding->fix, fault_wordings[kind].fix);
	return finding;
}

static void add_causes(struct finding *finding, struct mesh *mesh, const struct blame_fault *all,
		       size_t count)
{
	mesh_path_list paths = { 0 };

	for (size_t i = 0; i < count; i++)
		ARRAY_FOR_EACH(path, all[i].paths)
			mesh->failed |= ARRAY_APPEND(paths, *path) != 0;
	causes_add(finding, mesh, &paths, host_of(mesh, all));
	free(paths.items);
}

static void report_one(struct findings *findings, struct mesh *mesh, const struct blame_fault *all,
		       size_t count)
{
	struct grouping grouping = { 0 };
	struct buffer subject = { 0 };

	write_subject(&subject, mesh, all);

	struct finding *finding =
		start(findings, all->kind, &subject, fault_wordings[all->kind].evidence);

	add_details(finding, mesh, all, count);
	add_causes(finding, mesh, all, count);
	fault_add_members(&grouping, mesh, all);
	grouping_finish(&grouping, findings, finding);
}

static bool is_of_setup(enum fault_kind kind)
{
	return kind == FAULT_NO_ADDRESS || kind == FAULT_NO_SERVER || kind == FAULT_SERVER_FAILED;
}

static void report_many(struct findings *findings, struct mesh *mesh, const struct blame_fault *all,
			size_t count)
{
	struct grouping grouping = { 0 };
	struct buffer subject = { 0 };

	buffer_add_text(&subject,
			all->rail == MESH_NONE ? "all rails" : mesh->rails.items[all->rail].name);

	struct finding *finding =
		start(findings, all->kind, &subject, fault_wordings[all->kind].of_many);

	buffer_printf(&finding->evidence, " They are %zu, so they may share a %s.", count,
		      is_of_setup(all->kind) ? "setting" : "switch or a setting");
	add_causes(finding, mesh, all, count);
	for (size_t i = 0; i < count; i++)
		fault_add_members(&grouping, mesh, &all[i]);
	grouping_finish(&grouping, findings, finding);
}

static int compare_kinds(const void *left, const void *right)
{
	const struct blame_fault *a = left;
	const struct blame_fault *b = right;

	return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->rail, b->rail);
}

static int compare_ports(const void *left, const void *right)
{
	const struct blame_fault *a = left;
	const struct blame_fault *b = right;

	return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->identity, b->identity);
}

static int compare_by_rail(const void *left, const void *right)
{
	const int order = compare_kinds(left, right);

	return order ? order : compare_ports(left, right);
}

static int compare_by_port(const void *left, const void *right)
{
	const int order = compare_ports(left, right);

	return order ? order : compare_kinds(left, right);
}

void analysis_report(struct analysis *analysis, struct findings *findings)
{
	struct blame_fault *all = analysis->faults.items;

	SORT(analysis->faults, compare_by_rail);
	for (size_t first = 0, end; first < analysis->faults.count; first = end) {
		end = RUN_END(analysis->faults, first, compare_kinds);
		if (end - first <= MAX_CULPRITS_APART || !fault_wordings[all[first].kind].of_many)
			continue;
		report_many(findings, analysis->mesh, &all[first], end - first);
		for (size_t i = first; i < end; i++)
			all[i].identity = REPORTED;
	}
	SORT(analysis->faults, compare_by_port);
	for (size_t first = 0, end; first < analysis->faults.count; first = end) {
		end = RUN_END(analysis->faults, first, compare_ports);
		if (all[first].identity != REPORTED)
			report_one(findings, analysis->mesh, &all[first], end - first);
	}
}
