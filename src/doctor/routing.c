/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Rules about routing: rails that share a subnet, and rails that lack a route. By default, Linux
 * sends the traffic of a shared subnet through one netdev, and lets every netdev answer ARP for the
 * others.
 */
#include <linux/rtnetlink.h>
#include <sys/param.h>

#include "doctor/context.h"
#include "util/text.h"

#define FIRST_SUGGESTED_TABLE 100

/* A netdev's best address in a subnet. */
struct subnet_rail {
	struct ip_address network;
	int32_t prefix_len;
	int32_t vrf;
	const struct host_link *link;
	const struct rdmamap_answer *answer;
	size_t rank;
};

struct shared_subnet {
	const struct subnet_rail *items;
	size_t count;
	int32_t *last_table; /* the last routing table that was suggested, for any subnet */
};

static int compare_subnets(const struct subnet_rail *a, const struct subnet_rail *b)
{
	if (a->vrf != b->vrf)
		return COMPARE(a->vrf, b->vrf);
	if (a->prefix_len != b->prefix_len)
		return COMPARE(a->prefix_len, b->prefix_len);
	return memcmp(&a->network, &b->network, sizeof(a->network));
}

static int compare_rails(const void *left, const void *right)
{
	const struct subnet_rail *a = left;
	const struct subnet_rail *b = right;
	const int order = compare_subnets(a, b);

	if (order)
		return order;
	return a->link != b->link ? COMPARE(a->link->ifindex, b->link->ifindex)
				  : COMPARE(a->rank, b->rank);
}

static bool spans_ports(const struct shared_subnet *subnet)
{
	ARRAY_FOR_EACH(rail, *subnet)
		if (!answer_same_port(rail->answer, subnet->items[0].answer))
			return true;
	return false;
}

/* True if a "from" or "oif" rule applies to what is sent from @answer's address. */
static bool rule_applies(const struct host_rule *rule, const struct rdmamap_answer *answer)
{
	const struct ip_address address = answer_address(answer);

	return rule->family == address.family && (rule->source_len || rule->oif[0]) &&
	       (!rule->source_len || ip_in_subnet(&address, &rule->source, rule->source_len)) &&
	       (!rule->oif[0] || strcmp(rule->oif, answer->netdev) == 0);
}

/* True if a rule sends @rail's traffic to a table that no other port in the subnet uses. */
static bool has_own_table(const struct host *host, const struct shared_subnet *subnet,
			  const struct subnet_rail *rail)
{
	ARRAY_FOR_EACH(rule, host->rules) {
		bool own = true;

		if (!rule_applies(rule, rail->answer) || rule->table <= 0 ||
		    rule->table == RT_TABLE_MAIN || rule->table == RT_TABLE_LOCAL)
			continue;
		ARRAY_FOR_EACH(rival, host->rules)
			for (size_t i = 0; own && rival->table == rule->table && i < subnet->count;
			     i++)
				own = answer_same_port(subnet->items[i].answer, rail->answer) ||
				      !rule_applies(rival, subnet->items[i].answer);
		if (own)
			return true;
	}
	return false;
}

static bool ignores_arp(const struct host *host, const struct shared_subnet *subnet,
			const struct subnet_rail *rail)
{
	const int32_t own = rail->link->arp_ignore;
	const int32_t value = own > host->arp_ignore_all ? own : host->arp_ignore_all;

	(void)subnet;
	return value == 1 || value == 2 || value == 8;
}

typedef bool (*rail_test)(const struct host *host, const struct shared_subnet *subnet,
			  const struct subnet_rail *rail);

/* Adds a finding that names the rails that fail @test, if there are any. */
static struct finding *report_unless(struct doctor *doctor, const struct shared_subnet *subnet,
				     rail_test test, const char *lack)
{
	struct finding *finding = NULL;

	ARRAY_FOR_EACH(rail, *subnet) {
		if (test(doctor->host, subnet, rail))
			continue;
		if (!finding) {
			finding = doctor_add(doctor, SEVERITY_WARNING, "%s/%d",
					     IP_TEXT(&rail->network), rail->prefix_len);
			buffer_printf(&finding->evidence, "%zu rails share this subnet, and %s %s",
				      subnet->count, lack, rail->link->name);
		} else {
			buffer_printf(&finding->evidence, ", %s", rail->link->name);
		}
	}
	return finding;
}

static int32_t free_table(const struct host *host, int32_t table)
{
	for (size_t i = 0; i < host->rules.count;)
		if (host->rules.items[i++].table == table ||
		    (table >= (int32_t)RT_TABLE_COMPAT && table <= (int32_t)RT_TABLE_LOCAL)) {
			table++;
			i = 0;
		}
	return table;
}

static void check_routing(struct doctor *doctor, const struct shared_subnet *subnet)
{
	struct finding *finding = report_unless(doctor, subnet, has_own_table,
						"no source rule picks a table of its own for");

	if (!finding)
		return;
	buffer_add_text(&finding->evidence,
			". The first route to the subnet then wins, so one rail carries the "
			"traffic of the others, or their connections time out.");
	buffer_add_text(
		&finding->fix,
		"Give each rail its own subnet, or its own routing table. Add a default route "
		"to each table if peers lie behind a gateway.");
	ARRAY_FOR_EACH(rail, *subnet) {
		const char *ip = rail->network.family == AF_INET ? "ip" : "ip -6";

		if (has_own_table(doctor->host, subnet, rail))
			continue;

		const int32_t table = free_table(doctor->host, *subnet->last_table + 1);

		*subnet->last_table = table;
		buffer_printf(&finding->commands, "%s route add %s/%d dev %s src %s table %d\n", ip,
			      IP_TEXT(&rail->network), rail->prefix_len,
			      TEXT_WORD(rail->link->name), rail->answer->address, table);
		buffer_printf(&finding->commands, "%s rule add from %s table %d\n", ip,
			      rail->answer->address, table);
	}
}

static void advise_on_arp(struct finding *finding)
{
	buffer_add_text(&finding->fix,
			"Make each netdev use only its own addresses in ARP requests and replies.");
	buffer_add_text(&finding->commands, "sysctl -w net.ipv4.conf.all.arp_ignore=1 "
					    "net.ipv4.conf.all.arp_announce=2\n");
}

static void check_arp(struct doctor *doctor, const struct shared_subnet *subnet)
{
	if (subnet->items[0].network.family != AF_INET)
		return;

	struct finding *finding =
		report_unless(doctor, subnet, ignores_arp, "arp_ignore is not 1 or 2 on");

	if (!finding)
		return;
	buffer_add_text(&finding->cause, "arp_ignore");
	buffer_add_text(&finding->evidence, ". Such a netdev answers ARP for the other rails too, "
					    "so peers send RDMA traffic to the wrong port.");
	advise_on_arp(finding);
}

/* Fills @rails with the best active address of each netdev in each subnet, sorted by subnet. */
static size_t collect_subnet_rails(const struct doctor *doctor, struct subnet_rail *rails)
{
	size_t count = 0;

	ARRAY_FOR_EACH(each, doctor->routable) {
		const struct rdmamap_answer *answer = *each;
		const struct host_link *link = host_find_link(doctor->host, answer->ifindex);
		const struct host_link *master =
			link ? host_find_link(doctor->host, link->master) : NULL;
		const struct ip_address address = answer_address(answer);

		if (!link || !answer_is_active(answer) ||
		    (size_t)answer->prefix_len >= 8 * ip_length(&address))
			continue;
		rails[count] = (struct subnet_rail){
			.network = ip_network(&address, answer->prefix_len),
			.prefix_len = answer->prefix_len,
			.vrf = master && host_link_is(master, "vrf") ? master->ifindex : 0,
			.link = link,
			.answer = answer,
			.rank = count,
		};
		count++;
	}
	array_sort(rails, count, sizeof(*rails), compare_rails);

	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		if (!kept || rails[i].link != rails[kept - 1].link ||
		    compare_subnets(&rails[i], &rails[kept - 1]))
			rails[kept++] = rails[i];
	return kept;
}

/* Calls @check for each subnet that several ports share. */
static void check_shared_subnets(struct doctor *doctor,
				 void (*check)(struct doctor *doctor,
					       const struct shared_subnet *subnet))
{
	struct subnet_rail *rails = calloc(doctor->routable.count + 1, sizeof(*rails));
	const size_t count = rails ? collect_subnet_rails(doctor, rails) : 0;
	int32_t table = FIRST_SUGGESTED_TABLE - 1;

	doctor->findings->failed |= !rails;
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && compare_subnets(&rails[start], &rails[end]) == 0)
			end++;

		const struct shared_subnet subnet = { &rails[start], end - start, &table };

		if (spans_ports(&subnet))
			check(doctor, &subnet);
	}
	free(rails);
}

enum doctor_data needs_details(const struct doctor *doctor)
{
	return doctor->host->has_details ? DATA_ENOUGH : DATA_MISSING;
}

void check_subnet_routing(struct doctor *doctor)
{
	check_shared_subnets(doctor, check_routing);
}

/* Returns the port of an IPv4 address on IPoIB, or NULL. */
static const struct host_port *ipoib_port(const struct host *host, const struct subnet_rail *rail)
{
	const struct host_device *device = host_find_device(host, rail->answer->ibdev_index);

	if (!device || rail->network.family != AF_INET ||
	    rail->answer->transport != RDMAMAP_TRANSPORT_IB || rail->answer->pkey < 0)
		return NULL;
	return host_find_port(device, rail->answer->port);
}

/* True if the two are on different ports, and each gets the broadcasts that are for the other. */
static bool share_partition(const struct host *host, const struct subnet_rail *a,
			    const struct subnet_rail *b)
{
	const struct host_port *one = ipoib_port(host, a);
	const struct host_port *other = one ? ipoib_port(host, b) : NULL;

	return other && one != other && a->vrf == b->vrf && one->sm_lid == other->sm_lid &&
	       host_port_subnet_prefix(one) == host_port_subnet_prefix(other) &&
	       !((a->answer->pkey ^ b->answer->pkey) & PKEY_PARTITION);
}

/*
 * An IPoIB partition is one broadcast domain, whatever its IP subnets are. check_arp() has already
 * reported a rail that shares its subnet with another port.
 */
static bool answers_for_others(const struct host *host, const struct shared_subnet *all,
			       const struct subnet_rail *rail)
{
	bool has_neighbour = false;

	if (!ipoib_port(host, rail) || ignores_arp(host, all, rail))
		return false;
	ARRAY_FOR_EACH(other, *all) {
		if (!compare_subnets(rail, other) && !answer_same_port(rail->answer, other->answer))
			return false;
		has_neighbour = has_neighbour || share_partition(host, rail, other);
	}
	return has_neighbour;
}

static void check_partitions(struct doctor *doctor)
{
	struct subnet_rail *rails = calloc(doctor->routable.count + 1, sizeof(*rails));
	const struct shared_subnet all = { rails,
					   .count = rails ? collect_subnet_rails(doctor, rails)
							  : 0 };

	doctor->findings->failed |= !rails;
	ARRAY_FOR_EACH(rail, all) {
		if (!answers_for_others(doctor->host, &all, rail))
			continue;

		struct finding *finding = doctor_add(doctor, SEVERITY_NOTE, "%s/%d",
						     IP_TEXT(&rail->network), rail->prefix_len);

		buffer_add_text(&finding->cause, "one partition");
		buffer_printf(
			&finding->evidence,
			"%s is in one InfiniBand partition with other ports of this host, and its "
			"arp_ignore is not 1 or 2. It answers ARP for their addresses too, even in "
			"other subnets, so a peer's rdma_cm may connect to the wrong port.",
			rail->link->name);
		advise_on_arp(finding);
	}
	free(rails);
}

void check_subnet_arp(struct doctor *doctor)
{
	check_shared_subnets(doctor, check_arp);
	check_partitions(doctor);
}

static int32_t host_bits(const struct rdmamap_answer *answer)
{
	return (answer->family == AF_INET ? 32 : 128) - answer->prefix_len;
}

/* True if the subnet has room only for this port and the other end of its cable. */
static bool is_point_to_point(const struct rail_port *port)
{
	return host_bits(port->best) <= 2;
}

/* Returns a route that leads beyond the subnet of any address on the port, or NULL. */
static const struct host_route *route_beyond(const struct doctor *doctor,
					     const struct rail_port *port)
{
	ARRAY_FOR_EACH(each, doctor->routable) {
		if (!answer_is_active(*each) || !answer_same_port(*each, port->best))
			continue;
		ARRAY_FOR_EACH(route, doctor->host->routes)
			if (route->gateway.family && route_leads_beyond(doctor->host, route, *each))
				return route;
	}
	ARRAY_FOR_EACH(route, doctor->host->routes)
		if (route_leads_beyond(doctor->host, route, port->best))
			return route;
	return NULL;
}

static bool is_routed_rail(const struct rail_port *port)
{
	return port_works(port) && !host_port_works_without_address(port->port);
}

/* Several point-to-point links without a route are taken to be direct cables to other hosts. */
static bool is_lone_link(const struct doctor *doctor, const struct rail_port *port)
{
	ARRAY_FOR_EACH(rail, doctor->ports)
		if (rail != port && is_routed_rail(rail) && is_point_to_point(rail))
			return false;
	return true;
}

/*
 * Returns a rail that has the kind of route that @port lacks, or NULL. A larger subnet may need no
 * router, so in that case most of the peers must have a route.
 */
static const struct rail_port *find_model(const struct doctor *doctor, const struct rail_port *port)
{
	const struct rail_port *model = NULL;
	size_t routed = 0;
	size_t unrouted = 1;

	ARRAY_FOR_EACH(rail, doctor->ports) {
		if (rail == port || !is_routed_rail(rail) ||
		    rail->best->family != port->best->family)
			continue;

		const struct host_route *route = route_beyond(doctor, rail);

		if (route && is_point_to_point(port) &&
		    (is_point_to_point(rail) || (route->prefix_len && is_lone_link(doctor, port))))
			return rail;
		if (rail->best->prefix_len != port->best->prefix_len || !doctor_is_peer(port, rail))
			continue;
		model = route ? rail : model;
		routed += route != NULL;
		unrouted += route == NULL;
	}
	return routed > unrouted ? model : NULL;
}

static int32_t free_metric(const struct host *host, const struct host_route *like)
{
	int32_t metric = 0;

	ARRAY_FOR_EACH(route, host->routes)
		if (route->prefix_len == like->prefix_len &&
		    ip_equal(&route->destination, &like->destination))
			metric = MAX(metric, MIN(route->metric, INT32_MAX - 1) + 1);
	return metric;
}

/*
 * If the model's route covers only its own part of the fabric, the reader must fill in this rail's.
 */
static void add_destination(struct buffer *commands, const struct host_route *route,
			    const struct rdmamap_answer *model, const struct rdmamap_answer *rail)
{
	const struct ip_address theirs = answer_address(model);
	const struct ip_address ours = answer_address(rail);

	if (ip_in_subnet(&theirs, &route->destination, route->prefix_len) &&
	    !ip_in_subnet(&ours, &route->destination, route->prefix_len))
		buffer_add_text(commands, "SUBNET");
	else
		buffer_printf(commands, "%s/%d", IP_TEXT(&route->destination), route->prefix_len);
}

/* In the main table, a route that was meant for one source would draw all of the host's traffic. */
static void add_table(struct buffer *commands, const struct host *host,
		      const struct host_route *model, const struct rdmamap_answer *rail)
{
	const struct host_link *link = host_find_link(host, rail->ifindex);
	const struct host_link *master = link ? host_find_link(host, link->master) : NULL;

	if (master && host_link_is(master, "vrf")) {
		buffer_printf(commands, " vrf %s", TEXT_WORD(master->name));
		return;
	}
	if (model->table == RT_TABLE_MAIN)
		return;
	ARRAY_FOR_EACH(rule, host->rules)
		if (rule_applies(rule, rail) && rule->table > 0 && rule->table != RT_TABLE_MAIN) {
			buffer_printf(commands, " table %d", rule->table);
			return;
		}
	buffer_add_text(commands, " table TABLE");
}

static void add_route_command(struct buffer *commands, const struct doctor *doctor,
			      const struct rail_port *port, const struct rail_port *model)
{
	const struct rdmamap_answer *rail = port->best;
	const struct host_route *route = route_beyond(doctor, model);
	const bool known =
		host_bits(rail) == 1 || (host_bits(rail) == 2 && rail->family == AF_INET);
	struct ip_address gateway = answer_address(rail);

	gateway.bytes[ip_length(&gateway) - 1] ^= host_bits(rail) == 1 ? 1 : 3;
	buffer_add_text(commands, "ip route add ");
	add_destination(commands, route, model->best, rail);
	buffer_printf(commands, " via %s dev %s metric %d", known ? IP_TEXT(&gateway) : "GATEWAY",
		      TEXT_WORD(rail->netdev), free_metric(doctor->host, route));
	add_table(commands, doctor->host, route, rail);
	buffer_add(commands, "\n", 1);
}

/* The rule compares rails with each other, so a single rail needs no routes. */
enum doctor_data needs_routes(const struct doctor *doctor, const struct rail_port *port)
{
	if (!doctor->host->has_routes && is_routed_rail(port))
		ARRAY_FOR_EACH(other, doctor->ports)
			if (other != port && is_routed_rail(other))
				return DATA_MISSING;
	return DATA_ENOUGH;
}

void check_rail_route(struct doctor *doctor, const struct rail_port *port)
{
	if (!doctor->host->has_routes || !is_routed_rail(port))
		return;

	const struct rail_port *model =
		route_beyond(doctor, port) ? NULL : find_model(doctor, port);

	if (!model)
		return;

	struct finding *finding = doctor_add(doctor, SEVERITY_WARNING, "%s", port->best->netdev);

	buffer_add_text(&finding->cause, "no route");
	buffer_printf(
		&finding->evidence,
		"No route leads from %s/%d on %s beyond that subnet, although one does from %s. "
		"Connections from it to other hosts fail.",
		port->best->address, port->best->prefix_len, port->name, model->best->netdev);
	buffer_add_text(&finding->fix, "Give it the routes that the other rails have.");
	add_route_command(&finding->commands, doctor, port, model);
}
