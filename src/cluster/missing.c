/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the recorded hosts that lack a rail, a port or a route that the others have. Each subnet is
 * checked first. The hosts' totals then catch what no shared subnet shows.
 */
#include "cluster/inventory.h"
#include "snapshot/reason.h"

/* The finding missing-port names rails until its list has this many characters. */
#define MAX_LIST_LENGTH 200

#define RUN_DOCTOR "Run rdma-mapctl doctor on those hosts."

static void describe_ports(struct buffer *value, size_t count)
{
	buffer_printf(value, "%zu active port%s", count, plural(count));
}

/* True if @host has an active port in the subnet, but a job would not use it there. */
static bool is_passed_over(const struct presence *host)
{
	return !host->count && host->items->state == RDMAMAP_STATE_ACTIVE;
}

/* @host is NULL if it has nothing in the subnet. */
static void describe_presence(struct buffer *value, const struct presence *host)
{
	if (host && host->count)
		describe_ports(value, host->count);
	else if (host && is_passed_over(host) && host->items->is_closed)
		buffer_printf(value, "none (cannot open %s)", host->items->device);
	else if (host && is_passed_over(host))
		buffer_printf(value, "none (exec does not choose %s)",
			      host->items->netdev[0] ? host->items->netdev : host->items->device);
	else if (host)
		buffer_printf(value, "none (%s)", host->items[0].reason);
	else
		buffer_add_text(value, "none");
}

/*
 * Returns what @node has in @subnet, or NULL if it has nothing there. Call it for every node in
 * order, with @next starting at 0.
 */
static const struct presence *next_presence(const struct subnet *subnet, const struct node *node,
					    size_t *next)
{
	if (*next < subnet->hosts.count && subnet->hosts.items[*next].node == node)
		return &subnet->hosts.items[(*next)++];
	return NULL;
}

static bool lacks_ports(const struct subnet *subnet, const struct presence *host)
{
	return !host || host->count < subnet->usual;
}

/* Groups all hosts by their ports in @subnet. With @mark, those that lack one count as reported. */
static void group_by_presence(struct finding *finding, struct inventory *inventory,
			      const struct subnet *subnet, bool mark)
{
	struct grouping grouping = { 0 };
	size_t next = 0;

	ARRAY_FOR_EACH(node, inventory->nodes) {
		const struct presence *host = next_presence(subnet, node, &next);

		describe_presence(grouping_add(&grouping, node->name), host);
		if (mark && lacks_ports(subnet, host))
			node->reported |= TOPIC_PRESENCE;
	}
	grouping_finish(&grouping, inventory->findings, finding);
}

static void add_to_list(struct buffer *list, const struct subnet *subnet, const struct node *node,
			const struct presence *host)
{
	if (list->length >= MAX_LIST_LENGTH)
		return;
	buffer_printf(buffer_next_item(list, ", "), "%s on %s", subnet->any->netdev, node->name);
	if (host && !host->count)
		buffer_printf(list, " (%s)", host->items[0].reason);
}

/*
 * Returns true if some host certainly lacks this routed rail. A host with point-to-point links and
 * too few ports overall is left to missing-port, and only added to inventory->missing_links.
 */
static bool lacks_routed_rail(struct inventory *inventory, const struct subnet *subnet)
{
	const bool own_links = range_is_point_to_point(&subnet->any->link);
	bool missed = false;
	size_t next = 0;

	ARRAY_FOR_EACH(node, inventory->nodes) {
		const struct presence *host = next_presence(subnet, node, &next);

		if ((host && host->count) || (!host && node->has_unmatched_port))
			continue;
		if (own_links && !inventory->only_rails &&
		    node->active_ports < inventory->usual_ports)
			add_to_list(&inventory->missing_links, subnet, node, host);
		else
			missed = true;
	}
	return missed;
}

/*
 * @complete hosts have the usual number of ports in @subnet, and @on_rdma hosts have any RDMA port
 * there. Returns false if the user ignores the finding.
 */
static bool report_presence(struct inventory *inventory, const struct subnet *subnet,
			    size_t complete, size_t on_rdma)
{
	struct findings *findings = inventory->findings;
	const size_t total = inventory->nodes.count;
	const bool common = 2 * on_rdma >= total;
	const struct finding_words missing = { ID_MISSING_RAIL, SEVERITY_ERROR, subnet->name,
					       .fix = RUN_DOCTOR };
	const struct finding_words rare = {
		ID_RARE_SUBNET, SEVERITY_WARNING, subnet->name,
		.fix = "Check the addresses and prefix lengths of those hosts."
	};
	struct finding *finding = finding_from_words(findings, common ? missing : rare);

	if (common)
		buffer_printf(&finding->evidence, "A rail is missing here on %zu of %zu hosts.",
			      total - complete, total);
	else
		buffer_printf(&finding->evidence, "Only %zu of %zu hosts have %s in this subnet.",
			      on_rdma, total, inventory->only_rails ? "a rail" : "an RDMA port");
	if (subnet->any->kind == GROUP_SUBNET || subnet->any->kind == GROUP_JOINED)
		buffer_add_text(&finding->fix, " If routers join this subnet to others, give the "
					       "whole range with --subnet.");
	group_by_presence(finding, inventory, subnet, common);
	return finding != &findings->spare;
}

/* Only the two hosts at the ends of a cable are expected in its subnet. */
static bool check_cable(struct inventory *inventory, const struct subnet *subnet)
{
	const struct finding_words missing = { ID_MISSING_RAIL, SEVERITY_ERROR, subnet->name,
					       "This subnet joins two hosts of a ring, and only "
					       "one of them has an active port in it.",
					       RUN_DOCTOR };
	const struct finding_words loose = {
		ID_RARE_SUBNET, SEVERITY_WARNING, subnet->name,
		"The hosts seem to be cabled in a ring, but no other host is in this subnet.",
		"Check the address at each end of this cable, and that both hosts were recorded."
	};
	struct grouping grouping = { 0 };

	if (subnet->active_hosts != 1)
		return false;
	ARRAY_FOR_EACH(host, subnet->hosts) {
		describe_presence(grouping_add(&grouping, host->node->name), host);
		if (!host->count)
			host->node->reported |= TOPIC_PRESENCE;
	}
	grouping_report(&grouping, inventory->findings, subnet->hosts.count > 1 ? missing : loose);
	return true;
}

bool subnet_check_presence(struct inventory *inventory, const struct subnet *subnet)
{
	const size_t total = inventory->nodes.count;
	size_t complete = 0;
	size_t on_rdma = 0;

	if (subnet->any->kind == GROUP_CABLE)
		return check_cable(inventory, subnet);
	ARRAY_FOR_EACH(host, subnet->hosts) {
		complete += !lacks_ports(subnet, host);
		on_rdma += !is_passed_over(host) &&
			   strcmp(host->items[0].reason, reason_name(REASON_NO_RDMA_DEVICE)) != 0;
	}
	if (!subnet->usual || complete == total || subnet->any->kind == GROUP_BARE)
		return false;
	if (subnet->any->kind == GROUP_ROUTED)
		return 2 * on_rdma >= total && lacks_routed_rail(inventory, subnet) &&
		       report_presence(inventory, subnet, complete, on_rdma);
	return !range_is_point_to_point(&subnet->any->subnet) &&
	       report_presence(inventory, subnet, complete, on_rdma);
}

/* Returns true if the host has active ports in the subnet, and can open none of them. */
static bool is_locked_out(const struct presence *host)
{
	for (size_t i = 0; i < host->count; i++)
		if (!host->items[i].is_closed)
			return false;
	return host->count > 0;
}

/* Behind a router, another port may do instead. check_rail_counts() covers that case. */
void subnet_check_access(struct inventory *inventory, const struct subnet *subnet)
{
	const struct finding_words words = {
		ID_MISSING_RAIL, SEVERITY_ERROR, subnet->name,
		"Some hosts have a port on this rail, but cannot open its device. A job that uses "
		"the rail on the other hosts can hang.",
		"Give the job the same rails on every host. " RUN_DOCTOR
	};
	struct grouping grouping = { 0 };
	size_t locked_out = 0;

	ARRAY_FOR_EACH(host, subnet->hosts)
		locked_out += is_locked_out(host);
	if (!locked_out || locked_out == subnet->active_hosts || subnet->any->has_gateway ||
	    subnet->any->kind == GROUP_ROUTED)
		return;
	ARRAY_FOR_EACH(host, subnet->hosts) {
		struct buffer *value = grouping_add(&grouping, host->node->name);

		if (is_locked_out(host)) {
			buffer_printf(value, "none (cannot open %s)", host->items->device);
			host->node->reported |= TOPIC_PRESENCE;
		} else {
			describe_presence(value, host);
		}
	}
	grouping_report(&grouping, inventory->findings, words);
}

/* A card may carry a network that is not meant for RDMA. */
static bool is_by_design(const struct attachment *each)
{
	return strcmp(each->reason, reason_name(REASON_ROCE_DISABLED)) == 0 ||
	       strcmp(each->reason, reason_name(REASON_IWARP_STACKED)) == 0;
}

static enum severity severity_of_outage(const struct inventory *inventory,
					const struct subnet *subnet)
{
	size_t broken = 0;

	ARRAY_FOR_EACH(host, subnet->hosts)
		broken += host->items->device[0] && !is_by_design(host->items);
	if (!broken)
		return SEVERITY_NOTE;
	return broken > 1 && 2 * broken >= inventory->nodes.count ? SEVERITY_ERROR
								  : SEVERITY_WARNING;
}

void subnet_check_outage(struct inventory *inventory, const struct subnet *subnet)
{
	const bool is_own_link =
		subnet->hosts.count == 1 && range_is_point_to_point(&subnet->any->link);
	struct grouping grouping = { 0 };

	if (subnet->active_hosts || !subnet->on_port || is_own_link || !inventory->usual_ports ||
	    inventory->nodes.count < 2)
		return;

	const enum severity severity = severity_of_outage(inventory, subnet);

	ARRAY_FOR_EACH(host, subnet->hosts) {
		buffer_add_text(grouping_add(&grouping, host->node->name), host->items->reason);
		if (severity == SEVERITY_ERROR)
			host->node->reported |= TOPIC_PRESENCE;
	}

	const struct finding_words words = {
		ID_RAIL_DOWN,
		severity,
		subnet->name,
		"RDMA ports have addresses on this rail, but none of them is active on any host.",
		"Run rdma-mapctl doctor on one of the hosts. If the links are down, check the "
		"rail's switches.",
	};

	grouping_report(&grouping, inventory->findings, words);
}

static bool has_route(const struct presence *host)
{
	for (size_t i = 0; i < host->count; i++)
		if (host->items[i].has_gateway)
			return true;
	return false;
}

static bool has_known_routes(const struct presence *host)
{
	return host->count && host->node->knows_routes;
}

/* If no host has a gateway on point-to-point links, they may be cables from host to host. */
static bool is_route_missing(const struct subnet *subnet)
{
	size_t with = 0;
	size_t without = 0;

	ARRAY_FOR_EACH(host, subnet->hosts)
		if (has_known_routes(host))
			*(has_route(host) ? &with : &without) += 1;
	return without && (with || !range_is_point_to_point(&subnet->any->link));
}

void subnet_check_gateways(struct inventory *inventory, const struct subnet *subnet)
{
	struct grouping grouping = { 0 };

	if (subnet->any->kind != GROUP_ROUTED || !is_route_missing(subnet))
		return;
	ARRAY_FOR_EACH(host, subnet->hosts) {
		if (!has_known_routes(host) || has_route(host))
			continue;
		buffer_printf(grouping_add(&grouping, host->node->name), "no route from %s/%d",
			      IP_TEXT(&host->items->link.network), host->items->link.prefix_len);
		host->node->reported |= TOPIC_ROUTE;
	}

	const struct finding_words words = {
		ID_MISSING_ROUTE,
		SEVERITY_ERROR,
		subnet->name,
		"These hosts cannot reach the other subnets of this rail. Their ports are active, "
		"but have no route with a gateway.",
		"Check their addresses, and add the route: ip route add RANGE via GATEWAY dev "
		"NETDEV",
	};

	grouping_report(&grouping, inventory->findings, words);
}

/* Marks @node as reported for a missing rail or port. Returns false if it already was. */
static bool claim(struct node *node)
{
	const bool is_new = !(node->reported & TOPIC_PRESENCE);

	node->reported |= TOPIC_PRESENCE;
	return is_new;
}

static void check_port_counts(struct inventory *inventory)
{
	const struct finding_words words = { ID_MISSING_PORT, SEVERITY_ERROR, "all subnets",
					     .fix = RUN_DOCTOR };
	struct grouping grouping = { 0 };
	bool any_lacks = inventory->missing_links.length > 0;

	ARRAY_FOR_EACH(node, inventory->nodes)
		any_lacks |= node->active_ports < inventory->usual_ports && claim(node);
	if (!any_lacks)
		return;

	struct finding *finding = finding_from_words(inventory->findings, words);

	buffer_printf(&finding->evidence, "Some hosts have fewer active ports than the usual %d.",
		      inventory->usual_ports);
	if (inventory->missing_links.length)
		buffer_printf(&finding->evidence, " The missing ports include %s.",
			      buffer_text(&inventory->missing_links));
	ARRAY_FOR_EACH(node, inventory->nodes)
		describe_ports(grouping_add(&grouping, node->name), (size_t)node->active_ports);
	grouping_finish(&grouping, inventory->findings, finding);
}

static void check_lost_rails(struct inventory *inventory)
{
	struct grouping grouping = { 0 };

	ARRAY_FOR_EACH(node, inventory->nodes)
		if (node->lost.length && claim(node))
			buffer_add_text(grouping_add(&grouping, node->name),
					buffer_text(&node->lost));

	const struct finding_words words = {
		ID_RAIL_DOWN,
		SEVERITY_ERROR,
		"all rails",
		"These hosts have lost rails, so rdma-mapctl exec refuses to start a job on them.",
		RUN_DOCTOR,
	};

	grouping_report(&grouping, inventory->findings, words);
}

/* Returns true if an error or a warning has @node outside its largest group. */
static bool is_odd_in_a_finding(const struct findings *findings, const struct node *node)
{
	ARRAY_FOR_EACH(finding, findings->list)
		for (size_t i = 1; finding->severity != SEVERITY_NOTE && i < finding->groups.count;
		     i++)
			ARRAY_FOR_EACH(host, finding->groups.items[i].hosts)
				if (*host == node->name)
					return true;
	return false;
}

/* A host can lack a rail and still have enough ports, if a port of another fabric fills the gap. */
static void check_rail_counts(struct inventory *inventory)
{
	const struct finding_words words = {
		ID_MISSING_RAIL, SEVERITY_ERROR, "all rails",
		.fix = "To see which ports are left out and why, run this on those hosts: "
		       "rdma-mapctl env CONSUMER"
	};
	struct grouping grouping = { 0 };
	bool any_lacks = false;

	ARRAY_FOR_EACH(node, inventory->nodes)
		any_lacks |= node->rails < inventory->usual_rails &&
			     (node->has_closed_port ||
			      !is_odd_in_a_finding(inventory->findings, node)) &&
			     claim(node);
	if (!any_lacks)
		return;

	struct finding *finding = finding_from_words(inventory->findings, words);

	buffer_printf(&finding->evidence, "On some hosts a job gets fewer rails than the usual %d.",
		      inventory->usual_rails);
	ARRAY_FOR_EACH(node, inventory->nodes)
		buffer_printf(grouping_add(&grouping, node->name), "%d rail%s%s", node->rails,
			      plural((size_t)node->rails),
			      node->has_closed_port && node->rails < inventory->usual_rails
				      ? " (cannot open some devices)"
				      : "");
	grouping_finish(&grouping, inventory->findings, finding);
}

void inventory_check_totals(struct inventory *inventory)
{
	if (!inventory->only_rails)
		check_port_counts(inventory);
	check_lost_rails(inventory);
	check_rail_counts(inventory);
	inventory->findings->failed |= inventory->missing_links.failed;
}
