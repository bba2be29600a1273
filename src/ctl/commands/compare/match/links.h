/* SPDX-License-Identifier: BSD-2-Clause */
/* How many hosts have an RDMA port in each subnet. */
#ifndef CTL_COMMANDS_COMPARE_MATCH_LINKS_H
#define CTL_COMMANDS_COMPARE_MATCH_LINKS_H

#include "ctl/commands/compare/cluster.h"

struct link_usage {
	struct range link;
	size_t node; /* the last that was counted */
	size_t hosts;
	size_t netdevs;
	bool has_gateway;
	bool knows_routes;
};

typedef ARRAY(struct link_usage) link_list;

/* Free its items. */
link_list links_count(const struct cluster *cluster);
/* NULL if no host has a port in it. */
const struct link_usage *links_find(const link_list *all, const struct range *link);

/* By address, and the wider first. */
int compare_ranges(const void *left, const void *right);
/* Whether it is so small that it links one port to one switch. */
bool range_is_point_to_point(const struct range *range);
/* Two attachments, by their node alone. */
int compare_attached_nodes(const void *left, const void *right);

#endif
