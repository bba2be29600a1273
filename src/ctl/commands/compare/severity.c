/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/severity.h"

#include "ctl/commands/compare/match/links.h"
#include "ctl/commands/compare/runs.h"
#include "snapshot/hash.h"

#define NO_VALUE INT64_MIN

struct prefixed {
	struct range own;
	struct ip_address address;
};

static bool holds(const struct range *range, const struct ip_address *address)
{
	return ip_in_subnet(address, &range->network, range->prefix_len);
}

/* The first of @items has a subnet that holds those of all the others. */
static enum severity assess_overlap(const struct prefixed *items, size_t count)
{
	const struct range *narrowest = &items->own;

	for (size_t i = 0; i < count; i++)
		if (items[i].own.prefix_len > narrowest->prefix_len)
			narrowest = &items[i].own;
	for (size_t i = 0; i < count; i++)
		if (!holds(narrowest, &items[i].address))
			return SEVERITY_ERROR;
	return narrowest == &items->own ? SEVERITY_NOTE : SEVERITY_WARNING;
}

bool assess_prefixes(const struct cluster *cluster, const struct subnet *subnet,
		     enum severity *severity)
{
	ARRAY(struct prefixed) all = { 0 };

	ARRAY_FOR_EACH(host, subnet->hosts)
		for (const struct attachment *rail = host->items; rail < host->items + host->count;
		     rail++)
			if (ARRAY_APPEND(all, { range_around(&rail->address, rail->prefix_len),
						rail->address }))
				cluster->findings->failed = true;
	SORT(all, compare_ranges);
	*severity = SEVERITY_NOTE;
	for (size_t start = 0, end = 0; start < all.count; start = end) {
		while (end < all.count && holds(&all.items[start].own, &all.items[end].own.network))
			end++;

		const enum severity here = assess_overlap(&all.items[start], end - start);

		*severity = here < *severity ? here : *severity;
	}
	free(all.items);
	return *severity != SEVERITY_NOTE;
}

typedef int64_t value_of_rail(const struct attachment *rail, size_t model);

static bool values_differ(const struct subnet *subnet, value_of_rail *value_of, size_t model)
{
	int64_t seen = NO_VALUE;

	ARRAY_FOR_EACH(host, subnet->hosts)
		for (size_t i = 0; i < host->count; i++) {
			const int64_t value = value_of(&host->items[i], model);

			if (value != NO_VALUE && seen != NO_VALUE && value != seen)
				return true;
			seen = value == NO_VALUE ? seen : value;
		}
	return false;
}

static int64_t tags_of(const struct attachment *rail, size_t unused)
{
	(void)unused;
	if (!rail->vlan_count)
		return NO_VALUE;
	return (int64_t)(hash_bytes(rail->vlans, rail->vlan_count * sizeof(*rail->vlans)) >> 1);
}

bool assess_vlans(const struct cluster *cluster, const struct subnet *subnet,
		  enum severity *severity)
{
	(void)cluster;
	*severity = values_differ(subnet, tags_of, 0) ? SEVERITY_ERROR : SEVERITY_WARNING;
	return true;
}

/* A card of an unknown model may be of any. */
static int64_t rate_of(const struct attachment *rail, size_t model)
{
	const bool like = rail->card.model == model || !rail->card.model;

	return like && rail->rate_mbps > 0 ? rail->rate_mbps : NO_VALUE;
}

bool assess_rates(const struct cluster *cluster, const struct subnet *subnet,
		  enum severity *severity)
{
	*severity = SEVERITY_NOTE;
	for (size_t model = 0; model < cluster->models; model++)
		if (values_differ(subnet, rate_of, model))
			*severity = SEVERITY_WARNING;
	return true;
}

static int64_t forced_dscp_of(const struct attachment *rail, size_t unused)
{
	(void)unused;
	if (rail->traffic_class >= 0)
		return rail->traffic_class >> ECN_BITS;
	if (rail->traffic_class == CLASS_UNKNOWN)
		return NO_VALUE;
	return CLASS_NOT_FORCED;
}

bool assess_forced_classes(const struct cluster *cluster, const struct subnet *subnet,
			   enum severity *severity)
{
	(void)cluster;
	*severity = values_differ(subnet, forced_dscp_of, 0) ? SEVERITY_WARNING : SEVERITY_NOTE;
	return true;
}

static int64_t cm_dscp_of(const struct attachment *rail, size_t unused)
{
	(void)unused;
	return rail->traffic_class < 0 && rail->cm_tos >= 0 ? rail->cm_tos >> ECN_BITS : NO_VALUE;
}

bool assess_cm_classes(const struct cluster *cluster, const struct subnet *subnet,
		       enum severity *severity)
{
	(void)cluster;
	*severity = values_differ(subnet, cm_dscp_of, 0) ? SEVERITY_WARNING : SEVERITY_NOTE;
	return true;
}
