/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the failures that belong to the routers and switches: paths that lose some of their flows,
 * and a traffic class or all of RoCE that is blocked between many hosts. It names the routers at
 * which the lost packets were last seen.
 */
#include "cluster/analysis.h"

#define MAX_NAMED 4
/* A port stands out if it has this many failed paths for each one that works. */
#define MOSTLY 3

/* Returns true if every one of @paths touches @host at an end that has no working path that way. */
static bool fails_whole_ports(const struct mesh *mesh, const mesh_path_list *paths, size_t host)
{
	ARRAY_FOR_EACH(path, *paths) {
		const enum mesh_side side =
			mesh_end_of(mesh, *path, MESH_FROM)->host == host ? MESH_FROM : MESH_TO;

		if (mesh_end_of(mesh, *path, side)->counts.working[side])
			return false;
	}
	return true;
}

static bool works_elsewhere(const struct mesh *mesh, size_t host)
{
	ARRAY_FOR_EACH(path, mesh->paths)
		if (!path->failed && mesh_end_of(mesh, path, MESH_FROM)->host != host &&
		    mesh_end_of(mesh, path, MESH_TO)->host != host)
			return true;
	return false;
}

/* A router also reports a peer that is down as unreachable. That is no fault of the router. */
static bool reports_dead_peer(const struct mesh *mesh, const struct mesh_path *path)
{
	return strcmp(mesh_text(mesh, path->cause), "unreachable") == 0 &&
	       !mesh_end_of(mesh, path, MESH_TO)->counts.working[MESH_TO];
}

/* Returns the open paths with @symptom. The caller frees the items. */
static mesh_path_list select_paths(struct analysis *analysis, enum mesh_symptom symptom)
{
	mesh_path_list paths = { 0 };

	ARRAY_FOR_EACH(path, analysis->open)
		if ((*path)->symptom == symptom && !reports_dead_peer(analysis->mesh, *path))
			analysis->mesh->failed |= ARRAY_APPEND(paths, *path) != 0;
	return paths;
}

static bool mostly_fails(const struct mesh_counts *counts)
{
	for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++)
		if (counts->failing[side] > 1 &&
		    counts->failing[side] >= MOSTLY * counts->working[side])
			return true;
	return false;
}

/* Returns true if most paths of @end fail, while another port of its host works. */
static bool stands_out(const struct mesh *mesh, const struct mesh_end *end)
{
	if (end->rail == MESH_NONE || !mostly_fails(&end->counts))
		return false;
	for (size_t i = mesh->hosts.items[end->host].first_end; i != MESH_NONE;
	     i = mesh->ends.items[i].next) {
		const struct mesh_end *other = &mesh->ends.items[i];

		if (other->port_end != end->port_end && mesh_working(&other->counts) &&
		    !mostly_fails(&other->counts))
			return true;
	}
	return false;
}

/* Marks the ends of @paths that stand out. Returns false if some path has no such end. */
static bool mark_suspects(const struct mesh *mesh, const mesh_path_list *paths, bool *suspect)
{
	ARRAY_FOR_EACH(path, *paths) {
		const size_t *ends = (*path)->ends;

		for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++)
			suspect[ends[side]] = stands_out(mesh, &mesh->ends.items[ends[side]]);
		if (!suspect[ends[MESH_FROM]] && !suspect[ends[MESH_TO]])
			return false;
	}
	return true;
}

/* Suspects seem to share a switch if they reach each other, or if one rail has many of them. */
static bool seem_to_share_a_switch(const struct mesh *mesh, const bool *suspect)
{
	ARRAY_FOR_EACH(path, mesh->paths)
		if (!path->failed && suspect[path->ends[MESH_FROM]] && suspect[path->ends[MESH_TO]])
			return true;
	for (size_t rail = 0; rail < mesh->rails.count; rail++) {
		size_t count = 0;

		for (size_t i = 0; i < mesh->ends.count; i++)
			count += suspect[i] && mesh->ends.items[i].rail == rail;
		if (count >= SHARED_FAULT)
			return true;
	}
	return false;
}

/* Returns true if a few separate ports account for all of @paths. */
static bool ports_explain(struct mesh *mesh, const mesh_path_list *paths)
{
	bool *suspect = calloc(mesh->ends.count + 1, sizeof(*suspect));
	const bool explains = suspect && paths->count && mark_suspects(mesh, paths, suspect) &&
			      !seem_to_share_a_switch(mesh, suspect);

	mesh->failed |= !suspect;
	free(suspect);
	return explains;
}

/* Returns the paths that lose flows, unless a few ports explain them and no router is named. */
static mesh_path_list select_lossy(struct analysis *analysis)
{
	mesh_path_list paths = select_paths(analysis, MESH_FLOWS_LOST);

	ARRAY_FOR_EACH(path, paths)
		if ((*path)->last_hop.family)
			return paths;
	if (ports_explain(analysis->mesh, &paths))
		paths.count = 0;
	return paths;
}

/*
 * Works like select_paths(), but returns none if the later stages should look for the culprit at
 * one host or a few ports. Once the fabric is known to drop packets, a few paths can share a host
 * by chance.
 */
static mesh_path_list select_widespread(struct analysis *analysis, enum mesh_symptom symptom)
{
	struct mesh *mesh = analysis->mesh;
	mesh_path_list paths = select_paths(analysis, symptom);
	const size_t host = paths_spread(mesh, &paths).common_host;
	const bool is_of_host = host != MESH_NONE && works_elsewhere(mesh, host);

	if (analysis->dropped.count ? is_of_host && fails_whole_ports(mesh, &paths, host)
				    : is_of_host || ports_explain(mesh, &paths))
		paths.count = 0;
	return paths;
}

/* Closes @paths, and frees the list. */
static void explain(struct analysis *analysis, mesh_path_list paths)
{
	ARRAY_FOR_EACH(path, paths)
		(*path)->explained = true;
	analysis_finish_round(analysis);
	free(paths.items);
}

/*
 * Other flows, another class or other packets got through on @paths. So from here on, their ends
 * work.
 */
static void blame_fabric(struct analysis *analysis, mesh_path_list paths)
{
	struct mesh *mesh = analysis->mesh;

	ARRAY_FOR_EACH(path, paths) {
		(*path)->failed = false;
		mesh->failures--;
		mesh->failed |= ARRAY_APPEND(analysis->dropped, *path) != 0;
	}
	if (paths.count)
		mesh_count(mesh);
	explain(analysis, paths);
}

void routers_blame(struct analysis *analysis)
{
	blame_fabric(analysis, select_lossy(analysis));
	blame_fabric(analysis, select_widespread(analysis, MESH_CLASS_BLOCKED));
	blame_fabric(analysis, select_widespread(analysis, MESH_STOPPED));
}

/*
 * rdma_cm sends all its messages in one flow. Where the fabric drops packets, some paths lose that
 * flow, and look like paths to a peer that does not answer.
 */
void routers_blame_rest(struct analysis *analysis)
{
	blame_fabric(analysis, select_widespread(analysis, MESH_REFUSED));
	if (!analysis->dropped.count)
		return;

	const mesh_path_list unanswered = select_widespread(analysis, MESH_NO_ANSWER);

	analysis->unanswered = unanswered.count;
	explain(analysis, unanswered);
}

/* The finding. */

/* The paths that have one last hop. */
struct hop {
	struct mesh_path *const *paths; /* sorted by their source host */
	size_t count;
};

typedef ARRAY(struct hop) hop_list;

static int compare_last_hops(const void *left, const void *right)
{
	const struct mesh_path *const *a = left;
	const struct mesh_path *const *b = right;

	return memcmp(&(*a)->last_hop, &(*b)->last_hop, sizeof((*a)->last_hop));
}

static int compare_sources(const void *left, const void *right, void *mesh)
{
	const struct mesh_path *const *a = left;
	const struct mesh_path *const *b = right;
	const int order = compare_last_hops(left, right);

	return order ? order
		     : COMPARE(mesh_end_of(mesh, *a, MESH_FROM)->host,
			       mesh_end_of(mesh, *b, MESH_FROM)->host);
}

static int compare_hops(const void *left, const void *right)
{
	const struct hop *a = left;
	const struct hop *b = right;

	return a->count != b->count ? COMPARE(b->count, a->count)
				    : compare_last_hops(a->paths, b->paths);
}

/* Lists the last hops that are known, the one with the most paths first. It sorts @paths. */
static hop_list list_hops(struct mesh *mesh, mesh_path_list *paths)
{
	hop_list hops = { 0 };

	qsort_r(paths->items, paths->count, sizeof(struct mesh_path *), compare_sources, mesh);
	for (size_t start = 0, end; start < paths->count; start = end) {
		end = RUN_END(*paths, start, compare_last_hops);
		if (paths->items[start]->last_hop.family)
			mesh->failed |=
				ARRAY_APPEND(hops, { &paths->items[start], end - start }) != 0;
	}
	SORT(hops, compare_hops);
	return hops;
}

static const struct ip_address *address_of(const struct hop *hop)
{
	return &hop->paths[0]->last_hop;
}

/* Returns true if there are several hops, and each is in the subnet of the hosts that saw it. */
static bool are_gateways(const struct mesh *mesh, const hop_list *hops)
{
	ARRAY_FOR_EACH(hop, *hops) {
		const struct mesh_end *source = mesh_end_of(mesh, hop->paths[0], MESH_FROM);

		if (source->prefix_len < 0 ||
		    !ip_in_subnet(address_of(hop), &source->address, source->prefix_len))
			return false;
	}
	return hops->count > 1;
}

static void describe_hops(struct buffer *evidence, const struct mesh *mesh, const hop_list *hops)
{
	if (!hops->count) {
		buffer_add_text(
			evidence,
			" No trace showed where the packets are lost, so no router can be named.");
		return;
	}
	if (are_gateways(mesh, hops)) {
		buffer_add_text(
			evidence,
			" The lost packets were last seen at the hosts' own gateways, which are "
			"listed below. So those switches drop them, or what lies right behind "
			"them, "
			"such as a spine that does not answer.");
		return;
	}
	for (size_t i = 0; i < hops->count && i < MAX_NAMED; i++)
		buffer_printf(evidence, "%s%s (%zu path%s)",
			      i ? ", " : " The lost packets were last seen at ",
			      IP_TEXT(address_of(&hops->items[i])), hops->items[i].count,
			      plural(hops->items[i].count));
	buffer_printf(evidence,
		      "%s. The fault is at such a router, or on the link after it. A router has an "
		      "address for each link, so these may all be one router.",
		      hops->count > MAX_NAMED ? " and others" : "");
}

/*
 * Says what the dropped paths have in common, which helps most where no router answers. Beside
 * paths that got no answer, a few of them can share a host by chance.
 */
static void describe_spread(struct buffer *evidence, const struct analysis *analysis)
{
	struct mesh *mesh = analysis->mesh;
	const mesh_path_list *paths = &analysis->dropped;
	const struct spread spread = paths_spread(mesh, paths);

	buffer_printf(evidence, " This concerns %zu of %zu paths, among %zu hosts.", paths->count,
		      mesh->paths.count, spread.hosts);
	if (analysis->unanswered && mesh->hosts.count > 2)
		return;
	if (spread.hosts == 2) {
		buffer_add_text(evidence, " With only two hosts, a filter on either of them would "
					  "look the same.");
	} else if (spread.common_host != MESH_NONE) {
		buffer_add_text(evidence, " Each of them starts or ends at ");
		report_common(evidence, mesh, &spread);
		buffer_add_text(evidence, ", so look at its switch and its firewall first.");
	}
}

/* Adds a group with the hosts from which the paths of @hop start. */
static void add_group(struct finding *finding, struct mesh *mesh, const struct hop *hop)
{
	struct finding_group *group = ARRAY_ADD(finding->groups);

	mesh->failed |= !group;
	if (!group)
		return;
	buffer_add_text(&group->value,
			address_of(hop)->family ? IP_TEXT(address_of(hop)) : "unknown router");
	for (size_t i = 0; i < hop->count; i++) {
		const char *name = mesh_host_of(mesh, hop->paths[i], MESH_FROM)->name;

		if (!group->hosts.count || group->hosts.items[group->hosts.count - 1] != name)
			mesh->failed |= ARRAY_APPEND(group->hosts, name) != 0;
	}
}

void routers_report(struct analysis *analysis, struct findings *findings)
{
	struct mesh *mesh = analysis->mesh;
	mesh_path_list *paths = &analysis->dropped;

	if (!paths->count)
		return;

	const hop_list hops = list_hops(mesh, paths);
	const struct finding_words words = {
		ID_ROUTER_DROPS,
		SEVERITY_ERROR,
		hops.count && !are_gateways(mesh, &hops) ? IP_TEXT(address_of(hops.items))
							 : "fabric",
		"The fabric drops some or all of the RDMA traffic between these hosts and their "
		"peers.",
		"Check the links, routes, MTUs, access lists and traffic classes of the routers "
		"and switches. Then test again, since this fault can hide others.",
	};
	struct finding *finding = finding_from_words(findings, words);

	describe_hops(&finding->evidence, mesh, &hops);
	describe_spread(&finding->evidence, analysis);
	report_causes(finding, mesh, paths);
	if (analysis->unanswered)
		buffer_printf(&finding->evidence,
			      " Another %zu path%s got no answer, which the same fault can cause.",
			      analysis->unanswered, plural(analysis->unanswered));
	ARRAY_FOR_EACH(hop, hops)
		add_group(finding, mesh, hop);
	if (!hops.count)
		add_group(finding, mesh, &(struct hop){ paths->items, paths->count });
	free(hops.items);
}
