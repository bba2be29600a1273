/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the failures that belong to the routers and switches: paths that lose some of their flows,
 * and a traffic class or all of RoCE that is blocked between many hosts. It names the routers at
 * which the lost packets were last seen.
 */
#include "cluster/analysis.h"

#define MAX_NAMED 4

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

/* Returns the open paths with @symptom. The caller frees the items. */
static mesh_path_list select_paths(struct analysis *analysis, enum mesh_symptom symptom)
{
	mesh_path_list paths = { 0 };

	ARRAY_FOR_EACH(path, analysis->open)
		if ((*path)->symptom == symptom)
			analysis->mesh->failed |= ARRAY_APPEND(paths, *path) != 0;
	return paths;
}

/*
 * Works like select_paths(), but returns none if the later stages should look for the culprit at
 * one host. Once the fabric is known to drop packets, a few paths can share a host by chance.
 */
static mesh_path_list select_widespread(struct analysis *analysis, enum mesh_symptom symptom)
{
	struct mesh *mesh = analysis->mesh;
	mesh_path_list paths = select_paths(analysis, symptom);
	const size_t host = paths_spread(mesh, &paths).common_host;

	if (host != MESH_NONE && works_elsewhere(mesh, host) &&
	    (!analysis->dropped.count || fails_whole_ports(mesh, &paths, host)))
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

/*
 * rdma_cm sends all its messages in one flow. Where the fabric drops packets, some paths lose that
 * flow, and look like paths to a peer that does not answer.
 */
void routers_blame(struct analysis *analysis)
{
	blame_fabric(analysis, select_paths(analysis, MESH_FLOWS_LOST));
	blame_fabric(analysis, select_widespread(analysis, MESH_CLASS_BLOCKED));
	blame_fabric(analysis, select_widespread(analysis, MESH_STOPPED));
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
		buffer_add_text(evidence, " No router answered the traces, so none can be named.");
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

/* Says what the paths have in common, which helps most where no router answers. */
static void describe_spread(struct buffer *evidence, struct mesh *mesh, const mesh_path_list *paths)
{
	const struct spread spread = paths_spread(mesh, paths);

	buffer_printf(evidence, " This concerns %zu of %zu paths, among %zu hosts.", paths->count,
		      mesh->paths.count, spread.hosts);
	if (spread.hosts == 2)
		buffer_add_text(evidence, " With only two hosts, a filter on either of them would "
					  "look the same.");
	else if (spread.common_host != MESH_NONE)
		buffer_printf(evidence,
			      " Each of them starts or ends at %s, so look near that host.",
			      mesh->hosts.items[spread.common_host].name);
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
		"The fabric drops some or all of the RDMA traffic between hosts that reach each "
		"other.",
		"Check the links, access lists and traffic classes of the routers and switches. "
		"Then "
		"test again, since this fault can hide others.",
	};
	struct finding *finding = finding_from_words(findings, words);

	describe_hops(&finding->evidence, mesh, &hops);
	describe_spread(&finding->evidence, mesh, paths);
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
