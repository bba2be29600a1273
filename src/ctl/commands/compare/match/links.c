/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/match/links.h"

#include "ctl/commands/compare/runs.h"

#define POINT_TO_POINT_BITS 2

int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left;
	const struct range *b = right;
	const int order = memcmp(&a->network, &b->network, sizeof(a->network));

	return order ? order : COMPARE(a->prefix_len, b->prefix_len);
}

bool range_is_point_to_point(const struct range *range)
{
	return (size_t)range->prefix_len + POINT_TO_POINT_BITS >= 8 * ip_length(&range->network);
}

int compare_attached_nodes(const void *left, const void *right)
{
	const struct attachment *a = left;
	const struct attachment *b = right;

	return COMPARE(a->node, b->node);
}

static int compare_entries(const void *left, const void *right)
{
	const struct link_usage *a = left;
	const struct link_usage *b = right;
	const int order = compare_ranges(&a->link, &b->link);

	return order ? order : COMPARE(a->node, b->node);
}

static void add_up(link_list *all)
{
	size_t kept = 0;

	SORT(*all, compare_entries);
	ARRAY_FOR_EACH(entry, *all) {
		if (!kept || compare_ranges(&all->items[kept - 1].link, &entry->link)) {
			all->items[kept++] = *entry;
			continue;
		}

		struct link_usage *sum = &all->items[kept - 1];

		sum->hosts += sum->node != entry->node;
		sum->node = entry->node;
		sum->netdevs++;
		sum->has_gateway |= entry->has_gateway;
		sum->knows_routes |= entry->knows_routes;
	}
	all->count = kept;
}

link_list links_count(const struct cluster *cluster)
{
	link_list all = { 0 };

	ARRAY_FOR_EACH(each, cluster->attachments) {
		const struct link_usage entry = {
			.link = each->link,
			.node = each->node,
			.hosts = 1,
			.netdevs = 1,
			.has_gateway = each->has_gateway,
			.knows_routes = cluster->nodes.items[each->node].knows_routes,
		};

		if (each->leads && ARRAY_APPEND(all, entry))
			cluster->findings->failed = true;
	}
	add_up(&all);
	return all;
}

const struct link_usage *links_find(const link_list *all, const struct range *link)
{
	if (!all->count)
		return NULL;
	return bsearch(link, all->items, all->count, sizeof(*all->items), compare_ranges);
}
