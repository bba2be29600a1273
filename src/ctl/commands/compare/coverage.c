/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/coverage.h"

#include "ctl/commands/compare/groups.h"
#include "ctl/commands/compare/match/links.h"
#include "ctl/commands/compare/runs.h"

static int compare_ports(const void *left, const void *right)
{
	const struct attachment *a = left;
	const struct attachment *b = right;

	if (a->node != b->node)
		return COMPARE(a->node, b->node);
	if (a->ibdev_index != b->ibdev_index)
		return COMPARE(a->ibdev_index, b->ibdev_index);
	return COMPARE(a->port, b->port);
}

/* Adds the host's uncompared rails. Returns whether it has such, and no others. */
static bool add_uncompared(struct grouping *grouping, const struct node *node,
			   const struct attachment *items, size_t count)
{
	const size_t before = grouping->entries.count;
	bool any_covered = false;

	for (size_t start = 0, end; start < count; start = end) {
		bool active = false;
		bool covered = false;

		end = run_end(items, count, sizeof(*items), start, compare_ports);
		for (size_t i = start; i < end; i++) {
			active |= items[i].state == RDMAMAP_STATE_ACTIVE;
			covered |= items[i].covered;
		}
		if (active && !covered)
			buffer_printf(grouping_add(grouping, node->name), "%s:%d",
				      items[start].device, items[start].port);
		any_covered |= covered;
	}
	return !any_covered && grouping->entries.count > before;
}

static void report_no_rails(struct cluster *cluster)
{
	struct finding *finding =
		finding_add(cluster->findings, "not-compared", SEVERITY_WARNING, "all hosts");
	struct grouping grouping = { 0 };

	buffer_add_text(&finding->evidence,
			"No host has an active port, or only such with link-local addresses.");
	buffer_add_text(&finding->fix, "Run rdma-mapctl doctor on one of them.");
	ARRAY_FOR_EACH(node, cluster->nodes)
		buffer_add_text(grouping_add(&grouping, node->name), "no rail");
	grouping_finish(&grouping, cluster->findings, finding);
}

static struct finding *report_rails(struct cluster *cluster, bool whole_host)
{
	struct finding *finding =
		finding_add(cluster->findings, "not-compared",
			    whole_host ? SEVERITY_WARNING : SEVERITY_NOTE, "unmatched rails");

	buffer_add_text(&finding->evidence,
			"No other host has an active rail in the subnet of these, nor a routed one "
			"with the same netdev name, PCI address or device name.");
	buffer_add_text(&finding->fix, "If they belong to rails of other hosts, name the whole "
				       "range of each rail with --subnet.");
	return finding;
}

void cluster_check_coverage(struct cluster *cluster)
{
	const struct attachment *all = cluster->attachments.items;
	struct grouping grouping = { 0 };
	bool whole_host = false;

	if (cluster->nodes.count < 2)
		return;
	if (!cluster->usual_ports)
		report_no_rails(cluster);
	SORT(cluster->attachments, compare_ports);
	for (size_t start = 0, end; start < cluster->attachments.count; start = end) {
		end = RUN_END(cluster->attachments, start, compare_attached_nodes);
		whole_host |= add_uncompared(&grouping, &cluster->nodes.items[all[start].node],
					     &all[start], end - start);
	}
	cluster->uncompared = grouping.entries.count;
	grouping_finish(&grouping, cluster->findings,
			cluster->uncompared ? report_rails(cluster, whole_host) : NULL);
}
