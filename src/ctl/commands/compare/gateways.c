/* SPDX-License-Identifier: BSD-2-Clause */
/* Which hosts of a routed rail have no route to the others. */
#include "ctl/commands/compare/groups.h"
#include "ctl/commands/compare/match/links.h"
#include "ctl/commands/compare/subnet.h"

static bool has_route(const struct presence *host)
{
	for (size_t i = 0; i < host->count; i++)
		if (host->items[i].has_gateway)
			return true;
	return false;
}

static bool is_known(const struct presence *host)
{
	return host->count && host->node->knows_routes;
}

/* Point-to-point links on which no host has a gateway may be cables between hosts. */
static bool is_route_missing(const struct subnet *subnet)
{
	size_t with = 0;
	size_t without = 0;

	ARRAY_FOR_EACH(host, subnet->hosts)
		if (is_known(host))
			*(has_route(host) ? &with : &without) += 1;
	return without && (with || !range_is_point_to_point(&subnet->any->link));
}

void subnet_check_gateways(struct cluster *cluster, const struct subnet *subnet)
{
	struct grouping grouping = { 0 };

	if (subnet->any->kind != GROUP_ROUTED || !is_route_missing(subnet))
		return;

	struct finding *finding =
		finding_add(cluster->findings, "missing-route", SEVERITY_ERROR, "%s", subnet->name);

	buffer_add_text(&finding->evidence,
			"These hosts' ports are active, but no route through them has a gateway, "
			"so they do not reach the rail's other subnets.");
	buffer_add_text(&finding->fix, "Check their addresses, and add the route: ip route add "
				       "RANGE via GATEWAY dev NETDEV");
	ARRAY_FOR_EACH(host, subnet->hosts)
		if (is_known(host) && !has_route(host))
			buffer_printf(grouping_add(&grouping, host->node->name),
				      "no route from %s/%d", IP_TEXT(&host->items->link.network),
				      host->items->link.prefix_len);
	grouping_finish(&grouping, cluster->findings, finding);
}
