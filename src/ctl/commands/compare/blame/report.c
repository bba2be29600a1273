/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/blame/report.h"

#include "ctl/commands/compare/blame/causes.h"
#include "ctl/commands/compare/blame/members.h"
#include "ctl/commands/compare/blame/wording.h"
#include "ctl/commands/compare/runs.h"

/* More culprits of one kind on one rail have a common cause, and get one finding. */
#define MAX_CULPRITS_APART 8
/* The identity of a verdict that such a finding has told. */
#define TOLD (MESH_NONE - 1)

static size_t host_of(const struct mesh *mesh, const struct blame_verdict *verdict)
{
	if (verdict_is_of_end(verdict->kind))
		return mesh->ends.items[verdict->culprit].host;
	return verdict_is_of_host(verdict->kind) ? verdict->culprit : MESH_NONE;
}

static void write_pair(struct buffer *out, const char *one, const char *other)
{
	const bool swap = strverscmp(one, other) > 0;

	buffer_printf(out, "%s and %s", swap ? other : one, swap ? one : other);
}

static void write_subject(struct buffer *out, const struct mesh *mesh,
			  const struct blame_verdict *verdict)
{
	const size_t hosts = mesh->hosts.count;

	if (verdict_is_of_rail(verdict->kind))
		buffer_add_text(out, mesh->rails.items[verdict->culprit].name);
	else if (verdict_is_of_host(verdict->kind))
		buffer_add_text(out, mesh->hosts.items[verdict->culprit].name);
	else if (verdict_is_of_end(verdict->kind))
		mesh_write_end(out, mesh, &mesh->ends.items[verdict->culprit]);
	else if (verdict->kind == VERDICT_PAIR)
		write_pair(out, mesh->hosts.items[verdict->culprit / hosts].name,
			   mesh->hosts.items[verdict->culprit % hosts].name);
	else
		buffer_add_text(out, "all rails");
}

static void add_other_way(struct buffer *evidence, const struct mesh_tally *tally,
			  enum verdict_kind kind)
{
	const bool unreachable =
		kind == VERDICT_HOST_UNREACHABLE || kind == VERDICT_PORT_UNREACHABLE;
	const enum mesh_side side = unreachable ? MESH_FROM : MESH_TO;
	const char *way = unreachable ? "from" : "to";

	if (kind == VERDICT_HOST_DOWN || kind == VERDICT_PORT_DOWN)
		return;
	if (kind == VERDICT_PORT_UNRELIABLE)
		buffer_printf(evidence, " Of its %zu paths, %zu work.",
			      mesh_tried(tally, MESH_FROM) + mesh_tried(tally, MESH_TO),
			      mesh_working(tally));
	else if (tally->working[side])
		buffer_printf(evidence, " Paths %s it do work.", way);
	else if (tally->failing[side])
		buffer_printf(evidence, " Nor does any path %s it.", way);
}

static void add_proof(struct buffer *evidence, const struct blame_verdict *verdict)
{
	if (verdict->is_unproven)
		buffer_add_text(evidence, " Its peers were tried with no other here, so the "
					  "switches may be at fault instead.");
	else if (verdict->kind != VERDICT_HOST_DOWN && verdict->kind != VERDICT_PORT_DOWN &&
		 verdict->kind != VERDICT_PORT_UNRELIABLE)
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
static void add_doubt(struct finding *finding, const struct mesh *mesh,
		      const struct blame_verdict *verdict)
{
	size_t unproven = MESH_NONE;
	bool both = false;

	ARRAY_FOR_EACH(path, verdict->paths)
		for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++) {
			const struct mesh_end *end = mesh_end_of(mesh, *path, side);

			if (end->tally.working[side])
				continue;
			both |= unproven != MESH_NONE && unproven != end->host;
			unproven = end->host;
		}
	if (unproven == MESH_NONE) {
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
			      mesh->hosts.items[unproven].name);
	buffer_add_text(&finding->fix, " Run ping between each of them and a third host.");
}

static void add_silence(struct buffer *evidence, const struct mesh_host *peer)
{
	if (!peer->has_result && !mesh_working(&peer->tally))
		buffer_printf(evidence, " %s wrote no result, so it may be down.", peer->name);
}

static void add_common(struct buffer *evidence, struct mesh *mesh,
		       const struct blame_verdict *verdict)
{
	const struct spread spread = paths_spread(mesh, &verdict->paths);

	buffer_printf(evidence, " They are %zu of %zu paths, among %zu hosts.",
		      verdict->paths.count, mesh->paths.count, spread.hosts);
	if (spread.common_host == MESH_NONE)
		return;
	buffer_add_text(evidence, " Each of them starts or ends at ");
	if (spread.common_end != MESH_NONE)
		mesh_write_end(evidence, mesh, &mesh->ends.items[spread.common_end]);
	else
		buffer_add_text(evidence, mesh->hosts.items[spread.common_host].name);
	buffer_add_text(evidence, ", which may be the culprit.");
}

/* @all are of one culprit: several only for the addresses of a port. */
static void add_details(struct finding *finding, struct mesh *mesh, const struct blame_verdict *all,
			size_t count)
{
	if (verdict_is_of_host(all->kind)) {
		add_other_way(&finding->evidence, &mesh->hosts.items[all->culprit].tally,
			      all->kind);
		add_proof(&finding->evidence, all);
	} else if (verdict_is_of_end(all->kind)) {
		add_other_way(&finding->evidence, &mesh->ends.items[all->culprit].tally, all->kind);
		add_proof(&finding->evidence, all);
		for (size_t i = 0; i < count; i++)
			add_address(&finding->evidence, mesh, &mesh->ends.items[all[i].culprit]);
	} else if (all->kind == VERDICT_RAIL_FAILS && paths_spread(mesh, &all->paths).hosts == 3) {
		buffer_add_text(&finding->evidence,
				" Among three hosts, two bad ports look the same.");
	} else if (all->kind == VERDICT_PAIR) {
		add_doubt(finding, mesh, all);
		add_silence(&finding->evidence, mesh_host_of(mesh, all->paths.items[0], MESH_TO));
	} else if (all->kind == VERDICT_REST || all->kind == VERDICT_ALL_FAIL) {
		add_common(&finding->evidence, mesh, all);
	}
}

static struct finding *start(struct findings *findings, enum verdict_kind kind,
			     struct buffer *subject, const char *evidence)
{
	struct finding *finding =
		finding_add(findings, verdict_wordings[kind].id,
			    kind == VERDICT_CROSS_RAIL ? SEVERITY_WARNING : SEVERITY_ERROR, "%s",
			    buffer_text(subject));

	findings->failed |= subject->failed;
	buffer_free(subject);
	buffer_add_text(&finding->evidence, evidence);
	buffer_add_text(&finding->fix, verdict_wordings[kind].fix);
	return finding;
}

static void add_causes(struct finding *finding, struct mesh *mesh, const struct blame_verdict *all,
		       size_t count)
{
	mesh_path_list paths = { 0 };

	for (size_t i = 0; i < count; i++)
		ARRAY_FOR_EACH(path, all[i].paths)
			mesh->failed |= ARRAY_APPEND(paths, *path) != 0;
	causes_add(finding, mesh, &paths, host_of(mesh, all));
	free(paths.items);
}

static void report_one(struct findings *findings, struct mesh *mesh,
		       const struct blame_verdict *all, size_t count)
{
	struct grouping grouping = { 0 };
	struct buffer subject = { 0 };

	write_subject(&subject, mesh, all);

	struct finding *finding =
		start(findings, all->kind, &subject, verdict_wordings[all->kind].evidence);

	add_details(finding, mesh, all, count);
	add_causes(finding, mesh, all, count);
	verdict_add_members(&grouping, mesh, all);
	grouping_finish(&grouping, findings, finding);
}

static void report_many(struct findings *findings, struct mesh *mesh,
			const struct blame_verdict *all, size_t count)
{
	struct grouping grouping = { 0 };
	struct buffer subject = { 0 };

	buffer_add_text(&subject,
			all->rail == MESH_NONE ? "all rails" : mesh->rails.items[all->rail].name);

	struct finding *finding =
		start(findings, all->kind, &subject, verdict_wordings[all->kind].of_many);

	buffer_printf(&finding->evidence, " They are %zu, so they may share a switch or a setting.",
		      count);
	add_causes(finding, mesh, all, count);
	for (size_t i = 0; i < count; i++)
		verdict_add_members(&grouping, mesh, &all[i]);
	grouping_finish(&grouping, findings, finding);
}

static int compare_kinds(const void *left, const void *right)
{
	const struct blame_verdict *a = left;
	const struct blame_verdict *b = right;

	return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->rail, b->rail);
}

static int compare_ports(const void *left, const void *right)
{
	const struct blame_verdict *a = left;
	const struct blame_verdict *b = right;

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

void inquiry_report(struct inquiry *inquiry, struct findings *findings)
{
	struct blame_verdict *all = inquiry->verdicts.items;

	SORT(inquiry->verdicts, compare_by_rail);
	for (size_t first = 0, end; first < inquiry->verdicts.count; first = end) {
		end = RUN_END(inquiry->verdicts, first, compare_kinds);
		if (end - first <= MAX_CULPRITS_APART || !verdict_wordings[all[first].kind].of_many)
			continue;
		report_many(findings, inquiry->mesh, &all[first], end - first);
		for (size_t i = first; i < end; i++)
			all[i].identity = TOLD;
	}
	SORT(inquiry->verdicts, compare_by_port);
	for (size_t first = 0, end; first < inquiry->verdicts.count; first = end) {
		end = RUN_END(inquiry->verdicts, first, compare_ports);
		if (all[first].identity != TOLD)
			report_one(findings, inquiry->mesh, &all[first], end - first);
	}
}
