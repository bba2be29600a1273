/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/blame/gaps.h"

#include "ctl/commands/compare/groups.h"
#include "ctl/commands/compare/runs.h"

struct gap_wording {
	const char *id;
	enum severity severity;
	const char *subject;
	const char *evidence;
	const char *fix;
};

static void report(struct findings *findings, struct grouping *grouping, struct gap_wording words)
{
	struct finding *finding = NULL;

	if (grouping->entries.count) {
		finding = finding_add(findings, words.id, words.severity, "%s", words.subject);
		buffer_add_text(&finding->evidence, words.evidence);
		buffer_add_text(&finding->fix, words.fix);
	}
	grouping_finish(grouping, findings, finding);
}

static void report_empty_files(const struct mesh *mesh, struct findings *findings)
{
	struct grouping grouping = { 0 };

	ARRAY_FOR_EACH(path, mesh->empty_files)
		buffer_add_text(grouping_add(&grouping, *path), "empty file");
	report(findings, &grouping,
	       (struct gap_wording){ "no-result", SEVERITY_ERROR, "empty files",
				     "These hosts wrote nothing: they hang, or the command did not "
				     "run or finish there.",
				     "Check that they are up, and read what the launcher wrote to "
				     "standard error." });
}

static void report_unasked(const struct mesh *mesh, struct findings *findings)
{
	struct grouping grouping = { 0 };

	ARRAY_FOR_EACH(host, mesh->hosts)
		if (host->unasked)
			buffer_add_text(grouping_add(&grouping, host->name),
					mesh_text(mesh, host->why_unasked));
	report(findings, &grouping,
	       (struct gap_wording){
		       "cannot-probe", SEVERITY_WARNING, "hosts",
		       "On these hosts ping could not ask, so nothing is known of those paths.",
		       "Run rdma-mapctl doctor there, as the user that ran ping." });
}

static void report_unfinished(const struct mesh *mesh, struct findings *findings)
{
	struct grouping grouping = { 0 };

	ARRAY_FOR_EACH(host, mesh->hosts)
		if (host->unfinished)
			buffer_printf(grouping_add(&grouping, host->name), "%zu path%s unfinished",
				      host->unfinished, plural(host->unfinished));
	report(findings, &grouping,
	       (struct gap_wording){
		       "unfinished", SEVERITY_WARNING, "hosts",
		       "On these hosts ping was interrupted. Dead paths take longest, so those "
		       "that it did not finish are the likeliest to fail.",
		       "Run ping again, and give it time to end." });
}

static const struct gap_wording unknown_steps[MESH_STEPS] = {
	[MESH_STEP_MTU] = { "step-unknown", SEVERITY_NOTE, "mtu",
			    "ICMP did not tell whether full packets arrive on these hosts' paths.",
			    "Run rdma-mapctl ping --serve on the peers, and ping with --data." },
	[MESH_STEP_RDMA] = { "step-unknown", SEVERITY_NOTE, "rdma",
			     "On these hosts' iWARP paths only TCP answered, as it does on a peer "
			     "with no RDMA device.",
			     "Run rdma-mapctl ping --serve on the peers, and ping with --data." },
	[MESH_STEP_DATA] = { "step-unknown", SEVERITY_NOTE, "data",
			     "No data was tested on these hosts' paths: ping --serve stayed busy, "
			     "or its port gave no answer.",
			     "Check that ping --serve runs on the peers, and ping with --data and "
			     "a lower --parallel." },
};

static void report_unknown_step(const struct mesh *mesh, struct findings *findings,
				enum mesh_step step)
{
	size_t *paths = calloc(mesh->hosts.count + 1, sizeof(*paths));
	struct grouping grouping = { 0 };

	findings->failed |= !paths;
	if (!paths)
		return;
	ARRAY_FOR_EACH(path, mesh->paths)
		paths[mesh_end_of(mesh, path, MESH_FROM)->host] += path->is_unknown[step];
	for (size_t i = 0; i < mesh->hosts.count; i++)
		if (paths[i])
			buffer_printf(grouping_add(&grouping, mesh->hosts.items[i].name),
				      "%zu path%s", paths[i], plural(paths[i]));
	report(findings, &grouping, unknown_steps[step]);
	free(paths);
}

struct left_out_line {
	const char *text;
	const struct mesh_host *host;
};

static int compare_lines(const void *left, const void *right)
{
	const struct left_out_line *a = left;
	const struct left_out_line *b = right;

	return a->host != b->host ? COMPARE(a->host, b->host) : strcmp(a->text, b->text);
}

static void report_left_out(const struct mesh *mesh, struct findings *findings)
{
	ARRAY(struct left_out_line) lines = { 0 };
	struct grouping grouping = { 0 };

	ARRAY_FOR_EACH(each, mesh->left_out)
		if (ARRAY_APPEND(lines,
				 { mesh_text(mesh, each->text), &mesh->hosts.items[each->host] }))
			findings->failed = true;
	SORT(lines, compare_lines);
	for (size_t i = 0; i < lines.count; i = RUN_END(lines, i, compare_lines))
		buffer_add_text(grouping_add(&grouping, lines.items[i].host->name),
				lines.items[i].text);
	report(findings, &grouping,
	       (struct gap_wording){ "left-out", SEVERITY_NOTE, "ports",
				     "These ports were never probed. Each line ends with the hosts "
				     "whose ping left them out.",
				     "Test them with ibping, or give them IPoIB addresses." });
	free(lines.items);
}

static bool is_idle(const struct mesh_host *host)
{
	return host->has_result && !host->unasked && !host->unfinished &&
	       !mesh_tried(&host->counts, MESH_FROM);
}

static void report_idle_hosts(const struct mesh *mesh, struct findings *findings)
{
	enum severity severity = SEVERITY_NOTE;
	struct grouping grouping = { 0 };

	ARRAY_FOR_EACH(host, mesh->hosts) {
		if (!is_idle(host))
			continue;
		buffer_add_text(grouping_add(&grouping, host->name), mesh_is_tried(&host->counts)
									     ? "tried by others"
									     : "not tried at all");
		severity = mesh_is_tried(&host->counts) ? severity : SEVERITY_WARNING;
	}
	report(findings, &grouping,
	       (struct gap_wording){ "not-tested", severity, "hosts",
				     "The results of these hosts have no path to another host.",
				     "Give ping other hosts as peers." });
}

static bool port_is_untried(const struct mesh *mesh, const struct mesh_host *host, size_t port)
{
	bool active = false;

	for (size_t i = host->first_end; i != MESH_NONE; i = mesh->ends.items[i].next) {
		const struct mesh_end *end = &mesh->ends.items[i];

		if (end->port_end != port)
			continue;
		if (mesh_is_tried(&end->counts))
			return false;
		active |=
			end->state == RDMAMAP_STATE_ACTIVE || (!host->has_result && end->device[0]);
	}
	return active;
}

static void report_idle_ports(const struct mesh *mesh, struct findings *findings)
{
	struct grouping grouping = { 0 };

	ARRAY_FOR_EACH(host, mesh->hosts) {
		if (host->has_result && !mesh_is_tried(&host->counts))
			continue;
		for (size_t i = host->first_end; i != MESH_NONE; i = mesh->ends.items[i].next)
			if (mesh->ends.items[i].port_end == i && port_is_untried(mesh, host, i))
				mesh_write_port(grouping_add(&grouping, host->name),
						&mesh->ends.items[i]);
	}
	report(findings, &grouping,
	       (struct gap_wording){
		       "not-tested", SEVERITY_NOTE, "ports",
		       "No path within a rail starts or ends at these ports.",
		       "If jobs use them, give ping their addresses or their hosts' recordings." });
}

static int compare_end_addresses(const void *left, const void *right)
{
	return memcmp(&((const struct mesh_end *)left)->address,
		      &((const struct mesh_end *)right)->address, sizeof(struct ip_address));
}

static bool is_reported(const struct findings *findings, size_t count, const char *address)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(buffer_text(&findings->list.items[i].subject), address) == 0)
			return true;
	return false;
}

/* @earlier findings are those of the recordings. */
static void report_duplicate(const struct mesh *mesh, struct findings *findings, size_t earlier,
			     const struct mesh_end *all, size_t count)
{
	const char *address = IP_TEXT(&all->address);
	struct grouping grouping = { 0 };

	for (size_t i = 0; i < count; i++)
		if (all[i].state)
			buffer_add_text(
				grouping_add(&grouping, mesh->hosts.items[all[i].host].name),
				all[i].netdev);
	if (grouping.entries.count < 2 || is_reported(findings, earlier, address))
		grouping_finish(&grouping, findings, NULL);
	report(findings, &grouping,
	       (struct gap_wording){ "duplicate-address", SEVERITY_ERROR, address,
				     "Several hosts have this address, on these netdevs. Paths to "
				     "it may have reached any of them.",
				     "Give each host an address of its own." });
}

void mesh_report_gaps(const struct mesh *mesh, struct findings *findings)
{
	const size_t earlier = findings->list.count;

	for (size_t start = 0, end; start < mesh->ends.count; start = end) {
		const struct mesh_end *first = &mesh->ends.items[start];

		end = RUN_END(mesh->ends, start, compare_end_addresses);
		if (end - start > 1 && first->address.family && !ip_is_link_local(&first->address))
			report_duplicate(mesh, findings, earlier, first, end - start);
	}
	report_empty_files(mesh, findings);
	report_unasked(mesh, findings);
	report_unfinished(mesh, findings);
	report_idle_hosts(mesh, findings);
	report_idle_ports(mesh, findings);
	report_left_out(mesh, findings);
	for (enum mesh_step step = 0; step < MESH_STEPS; step++)
		report_unknown_step(mesh, findings, step);
}
