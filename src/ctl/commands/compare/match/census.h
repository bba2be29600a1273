/* SPDX-License-Identifier: BSD-2-Clause */
/* How many hosts have an RDMA port in each subnet. */
#ifndef CTL_COMMANDS_COMPARE_MATCH_CENSUS_H
#define CTL_COMMANDS_COMPARE_MATCH_CENSUS_H

#include "ctl/commands/compare/cluster.h"

struct census_entry {
	struct range link;
	size_t node; /* the last that was counted */
	size_t hosts;
	size_t netdevs;
	bool has_gateway;
	bool knows_routes;
};

typedef ARRAY(struct census_entry) census;

/* Free its items. */
census census_take(const struct cluster *cluster);
/* NULL if no host has a port in it. */
const struct census_entry *census_find(const census *all, const struct range *link);

/* By address, and the wider first. */
int compare_ranges(const void *left, const void *right);
/* Whether it is so small that it links one port to one switch. */
bool range_is_point_to_point(const struct range *range);
/* Two attachments, by their node alone. */
int compare_attached_nodes(const void *left, const void *right);

#endif
