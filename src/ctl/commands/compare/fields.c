/* SPDX-License-Identifier: BSD-2-Clause */
/* Compares each property across the hosts of a subnet. */
#include "ctl/commands/compare/groups.h"
#include "ctl/commands/compare/properties.h"
#include "ctl/commands/compare/runs.h"

/* A host with several ports in the subnet has the set of their values. */
static void add_values(struct grouping *grouping, const struct property *property,
		       const struct presence *host)
{
	struct buffer *texts = calloc(host->count + 1, sizeof(*texts));
	struct buffer *value = NULL;

	if (!texts) {
		grouping->failed = true;
		return;
	}
	for (size_t i = 0; i < host->count; i++)
		property->write(&texts[i], &host->items[i]);
	array_sort(texts, host->count, sizeof(*texts), grouping_compare);
	for (size_t start = 0, end; start < host->count; start = end) {
		end = run_end(texts, host->count, sizeof(*texts), start, grouping_compare);
		if (!texts[start].length)
			continue;
		value = value ? value : grouping_add(grouping, host->node->name);
		buffer_add_text(buffer_next_item(value, ","), buffer_text(&texts[start]));
		if (property->counted && end < host->count && end - start > 1)
			buffer_printf(value, " (%zu ports)", end - start);
	}
	for (size_t i = 0; i < host->count; i++) {
		grouping->failed |= texts[i].failed;
		buffer_free(&texts[i]);
	}
	free(texts);
}

static bool lacks_data(const struct subnet *subnet, const struct property *property)
{
	ARRAY_FOR_EACH(host, subnet->hosts)
		for (size_t i = 0; property->is_unknown && i < host->count; i++)
			if (property->is_unknown(&host->items[i]))
				return true;
	return false;
}

static uint32_t bit_of(const struct property *property)
{
	return 1U << (property - properties);
}

static void mark_reported(const struct subnet *subnet, const struct property *property)
{
	ARRAY_FOR_EACH(host, subnet->hosts)
		for (size_t i = 0; i < host->count; i++)
			host->items[i].reported |= bit_of(property);
}

/* What differs on a whole rail is not reported again for each of its links. */
static bool is_reported(const struct subnet *subnet, const struct property *property)
{
	ARRAY_FOR_EACH(host, subnet->hosts)
		for (size_t i = 0; i < host->count; i++)
			if (!(host->items[i].reported & bit_of(property)))
				return false;
	return true;
}

static void check_property(struct cluster *cluster, const struct subnet *subnet,
			   const struct property *property)
{
	enum severity severity = property->severity;
	struct finding *finding = NULL;
	struct grouping grouping = { 0 };

	ARRAY_FOR_EACH(host, subnet->hosts)
		if (!property->whole_hosts || host->count >= subnet->usual)
			add_values(&grouping, property, host);
	if ((grouping.entries.count || !property->often_unknown) && lacks_data(subnet, property))
		cluster_skip(cluster, property->id);
	if (grouping_is_split(&grouping) &&
	    (!property->assess || property->assess(cluster, subnet, &severity))) {
		finding =
			finding_add(cluster->findings, property->id, severity, "%s", subnet->name);
		buffer_printf(&finding->evidence, "%s is not the same on all hosts.",
			      property->name);
		buffer_add_text(&finding->fix, property->fix);
		mark_reported(subnet, property);
	}
	grouping_finish(&grouping, cluster->findings, finding);
}

void subnet_check_fields(struct cluster *cluster, const struct subnet *subnet, uint32_t scopes)
{
	for (const struct property *property = properties; property->id; property++)
		if (subnet->active_hosts > 1 && property->scopes & scopes &&
		    !is_reported(subnet, property))
			check_property(cluster, subnet, property);
}
