/* SPDX-License-Identifier: BSD-2-Clause */
/* Who has which address and which rail. */
#include <stdio.h>
#include <stdlib.h>

#include "ctl/commands/compare/groups.h"
#include "ctl/commands/compare/subnet.h"
#include "snapshot/reason.h"

/* A subnet with no more host bits than this links one port to one switch. */
#define POINT_TO_POINT_BITS 2

static int compare_nodes(const struct attachment *a, const struct attachment *b)
{
	return a->node != b->node ? COMPARE(a->node, b->node) : COMPARE(a->rank, b->rank);
}

static int compare_by_address(const void *left, const void *right)
{
	const struct attachment *a = left;
	const struct attachment *b = right;
	const int order = memcmp(&a->address, &b->address, sizeof(a->address));

	return order ? order : compare_nodes(a, b);
}

static int compare_subnets(const struct attachment *a, const struct attachment *b)
{
	const int order = memcmp(&a->subnet.network, &b->subnet.network, sizeof(a->subnet.network));

	if (a->is_fabric != b->is_fabric)
		return COMPARE(a->is_fabric, b->is_fabric);
	return order ? order : COMPARE(a->subnet.prefix_len, b->subnet.prefix_len);
}

static int compare_by_subnet(const void *left, const void *right)
{
	const int order = compare_subnets(left, right);

	return order ? order : compare_nodes(left, right);
}

/* Every host has the same address on docker0 and the like, so one must be on a port. */
static void check_duplicate(struct cluster *cluster, const struct attachment *first,
			    const struct attachment *end)
{
	struct grouping grouping = { 0 };
	bool on_port = false;

	for (const struct attachment *each = first; each < end; each++)
		on_port |= each->device[0] != '\0';
	if (!on_port || !first->address.family || first->node == end[-1].node)
		return;
	for (const struct attachment *each = first; each < end; each++)
		if (each == first || each->node != each[-1].node)
			buffer_add_text(
				grouping_add(&grouping, cluster->nodes.items[each->node].name),
				each->netdev);

	struct finding *finding = finding_add(&cluster->findings, "duplicate-address",
					      SEVERITY_ERROR, "%s", IP_TEXT(&first->address));

	buffer_printf(&finding->evidence, "%zu hosts have this address, on these netdevs.",
		      grouping.votes.count);
	buffer_add_text(&finding->fix, "Give each host an address of its own.");
	grouping_finish(&grouping, &cluster->findings, finding);
}

static void check_duplicates(struct cluster *cluster)
{
	struct attachment *all = cluster->attachments.items;
	const size_t count = cluster->attachments.count;

	array_sort(all, count, sizeof(*all), compare_by_address);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && ip_equal(&all[start].address, &all[end].address))
			end++;
		check_duplicate(cluster, &all[start], &all[end]);
	}
}

/* Moves the best attachment of each active port to the front, and returns how many they are. */
static size_t gather_ports(struct attachment *items, size_t count)
{
	size_t ports = 0;

	for (size_t i = 0; i < count; i++) {
		const struct attachment candidate = items[i];
		bool wanted = candidate.state == RDMAMAP_STATE_ACTIVE;

		for (size_t known = 0; wanted && known < ports; known++)
			wanted = items[known].ibdev_index != candidate.ibdev_index ||
				 items[known].port != candidate.port;
		if (wanted) {
			items[i] = items[ports];
			items[ports++] = candidate;
		}
	}
	return ports;
}

static int compare_counts(const void *left, const void *right)
{
	return COMPARE(*(const size_t *)left, *(const size_t *)right);
}

/* The commonest count but 0; of two that are as common, the higher. It sorts @counts. */
static size_t commonest(size_t *counts, size_t length)
{
	size_t best = 0;
	size_t best_run = 0;

	array_sort(counts, length, sizeof(*counts), compare_counts);
	for (size_t i = 0, run = 0; i < length; i++) {
		run = i && counts[i] == counts[i - 1] ? run + 1 : 1;
		if (counts[i] && run >= best_run) {
			best = counts[i];
			best_run = run;
		}
	}
	return best;
}

static void describe_ports(struct buffer *value, size_t count)
{
	buffer_printf(value, "%zu active port%s", count, count == 1 ? "" : "s");
}

static void group_by_presence(struct grouping *grouping, const struct cluster *cluster,
			      const struct subnet *subnet, bool mark)
{
	const struct presence *next = subnet->hosts.items;
	const struct presence *end = next + subnet->hosts.count;

	ARRAY_FOR_EACH(node, cluster->nodes) {
		const struct presence *host = next < end && next->node == node ? next++ : NULL;
		struct buffer *value = grouping_add(grouping, node->name);

		if (host && host->count)
			describe_ports(value, host->count);
		else if (host)
			buffer_printf(value, "none (%s)", host->items[0].reason);
		else
			buffer_add_text(value, "none");
		node->lacks_rail |= mark && (!host || host->count < subnet->usual);
	}
}

static void check_presence(struct cluster *cluster, const struct subnet *subnet)
{
	const struct range *range = &subnet->any->subnet;
	const size_t total = cluster->nodes.count;
	size_t whole = 0;
	size_t on_rdma = 0;

	ARRAY_FOR_EACH(host, subnet->hosts) {
		whole += host->count >= subnet->usual;
		on_rdma += strcmp(host->items[0].reason, reason_name(REASON_NO_RDMA_DEVICE)) != 0;
	}
	if (!subnet->usual || whole == total ||
	    (size_t)range->prefix_len + POINT_TO_POINT_BITS >= 8 * ip_length(&range->network))
		return;

	const bool common = 2 * on_rdma >= total;
	struct finding *finding =
		finding_add(&cluster->findings, common ? "missing-rail" : "rare-subnet",
			    common ? SEVERITY_ERROR : SEVERITY_WARNING, "%s", subnet->name);
	struct grouping grouping = { 0 };

	if (common) {
		buffer_printf(&finding->evidence, "A rail is missing here on %zu of %zu hosts.",
			      total - whole, total);
		buffer_add_text(&finding->fix, "Run rdma-mapctl doctor on those hosts.");
	} else {
		buffer_printf(&finding->evidence, "Only %zu of %zu hosts have an RDMA port in it.",
			      on_rdma, total);
		buffer_add_text(&finding->fix, "Check their addresses and prefix lengths.");
	}
	if (!subnet->any->is_fabric)
		buffer_add_text(&finding->fix,
				" If routers join this subnet to others, name the whole "
				"range with --subnet.");
	group_by_presence(&grouping, cluster, subnet, common);
	grouping_finish(&grouping, &cluster->findings, finding);
}

/* @counts has room for each node. */
static void check_subnet(struct cluster *cluster, struct attachment *items, size_t count,
			 size_t *counts)
{
	struct subnet subnet = { .any = items };

	for (size_t start = 0, end = 0; start < count; start = end) {
		struct presence *host = ARRAY_ADD(subnet.hosts);

		while (end < count && items[end].node == items[start].node)
			end++;
		if (!host) {
			cluster->findings.failed = true;
			break;
		}
		*host = (struct presence){ &cluster->nodes.items[items[start].node], &items[start],
					   gather_ports(&items[start], end - start) };
		counts[subnet.hosts.count - 1] = host->count;
	}
	subnet.usual = commonest(counts, subnet.hosts.count);
	snprintf(subnet.name, sizeof(subnet.name), "%s%s/%d", items->is_fabric ? "InfiniBand " : "",
		 IP_TEXT(&items->subnet.network), items->subnet.prefix_len);
	check_presence(cluster, &subnet);
	subnet_check_fields(&cluster->findings, &subnet);
	free(subnet.hosts.items);
}

/* This finds what no shared subnet shows: a port on a link of its own, or with no address. */
static void check_port_counts(struct cluster *cluster, size_t *counts)
{
	struct grouping grouping = { 0 };
	size_t unexplained = 0;

	ARRAY_FOR_EACH(node, cluster->nodes)
		counts[node - cluster->nodes.items] = (size_t)node->active_ports;

	const size_t usual = commonest(counts, cluster->nodes.count);

	ARRAY_FOR_EACH(node, cluster->nodes)
		unexplained += (size_t)node->active_ports < usual && !node->lacks_rail;
	if (!unexplained)
		return;

	struct finding *finding =
		finding_add(&cluster->findings, "missing-port", SEVERITY_ERROR, "all subnets");

	buffer_printf(&finding->evidence, "Some hosts have fewer active ports than the usual %zu.",
		      usual);
	buffer_add_text(&finding->fix, "Run rdma-mapctl doctor on those hosts.");
	ARRAY_FOR_EACH(node, cluster->nodes)
		describe_ports(grouping_add(&grouping, node->name), (size_t)node->active_ports);
	grouping_finish(&grouping, &cluster->findings, finding);
}

void cluster_check(struct cluster *cluster)
{
	struct attachment *all = cluster->attachments.items;
	const size_t count = cluster->attachments.count;
	size_t *counts = calloc(cluster->nodes.count + 1, sizeof(*counts));

	if (!counts) {
		cluster->findings.failed = true;
		return;
	}
	check_duplicates(cluster);
	array_sort(all, count, sizeof(*all), compare_by_subnet);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && compare_subnets(&all[start], &all[end]) == 0)
			end++;
		check_subnet(cluster, &all[start], end - start, counts);
	}
	check_port_counts(cluster, counts);
	free(counts);
}
