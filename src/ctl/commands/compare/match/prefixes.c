/* SPDX-License-Identifier: BSD-2-Clause */
/* One subnet that hosts have with different prefix lengths. */
#include "ctl/commands/compare/match/links.h"
#include "ctl/commands/compare/match/match.h"
#include "ctl/commands/compare/runs.h"

#define MAX_PREFIX_LEN 128

struct prefix_search {
	link_list links;
	bool in_use[MAX_PREFIX_LEN + 1];
	size_t hosts;
	const struct attachment *first; /* of the host at hand */
	const struct attachment *end;
};

/* A host that has its share of a subnet means another one by an address that overlaps it. */
static bool lacks_share(const struct prefix_search *search, const struct link_usage *other)
{
	const size_t share = (2 * other->netdevs + other->hosts) / (2 * other->hosts);
	size_t netdevs = 0;

	for (const struct attachment *each = search->first; each < search->end; each++)
		netdevs += each->leads && each->prefix_len == other->link.prefix_len &&
			   ip_in_subnet(&each->address, &other->link.network, each->prefix_len);
	return netdevs < share;
}

/* On a tie the wider one holds both, but it must not swallow the links of a routed fabric. */
static bool is_likelier(const struct link_usage *other, const struct link_usage *best)
{
	if (other->hosts != best->hosts)
		return other->hosts > best->hosts;
	return other->link.prefix_len < best->link.prefix_len &&
	       (!range_is_point_to_point(&best->link) || range_is_point_to_point(&other->link));
}

static void find_link(const struct prefix_search *search, struct attachment *each)
{
	const struct link_usage *best = links_find(&search->links, &each->link);

	if (!each->device[0] || !best || 2 * best->hosts > search->hosts)
		return;
	for (int32_t length = 0; (size_t)length <= 8 * ip_length(&each->address); length++) {
		if (!search->in_use[length])
			continue;

		const struct range around = range_around(&each->address, length);
		const struct link_usage *other = links_find(&search->links, &around);

		if (other && is_likelier(other, best) && lacks_share(search, other))
			best = other;
	}
	each->link = best->link;
	if (each->kind == GROUP_SUBNET)
		each->subnet = best->link;
}

void match_prefixes(struct cluster *cluster)
{
	struct prefix_search search = { links_count(cluster), .hosts = cluster->nodes.count };
	struct attachment *all = cluster->attachments.items;

	ARRAY_FOR_EACH(entry, search.links)
		search.in_use[entry->link.prefix_len] = true;
	for (size_t start = 0, end; start < cluster->attachments.count; start = end) {
		end = RUN_END(cluster->attachments, start, compare_attached_nodes);
		search.first = &all[start];
		search.end = &all[end];
		for (size_t i = start; i < end; i++)
			find_link(&search, &all[i]);
	}
	free(search.links.items);
}
