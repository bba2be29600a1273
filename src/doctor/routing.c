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
	const struct host_port *ipoib_port; /* only for an IPv4 address on IPoIB */
	size_t rank;
	bool has_own_table;
	bool shares_partition; /* another port gets its broadcasts */
};

typedef ARRAY(struct subnet_rail) subnet_rail_list;

struct subnet_members {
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

static bool spans_ports(const struct subnet_members *subnet)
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

static int compare_netdevs(const void *a, const void *b)
{
	return strcmp(((const struct subnet_rail *)a)->answer->netdev,
		      ((const struct subnet_rail *)b)->answer->netdev);
}

static int compare_with_oif(const void *rail, const void *rule)
{
	return strcmp(((const struct subnet_rail *)rail)->answer->netdev,
		      ((const struct host_rule *)rule)->oif);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct ip_address a = answer_address(((const struct subnet_rail *)left)->answer);
	const struct ip_address b = answer_address(((const struct subnet_rail *)right)->answer);

	return memcmp(&a, &b, sizeof(a));
}

static int compare_with_source(const void *rail, const void *key)
{
	const struct host_rule *rule = key;
	const struct ip_address address =
		answer_address(((const struct subnet_rail *)rail)->answer);

	return ip_in_subnet(&address, &rule->source, rule->source_len)
		       ? 0
		       : memcmp(&address, &rule->source, sizeof(address));
}

/* A rule sends the traffic of @rail to @table. */
struct table_use {
	int32_t table;
	struct subnet_rail *rail;
};

typedef ARRAY(struct table_use) table_use_list;

static int add_table_uses(table_use_list *uses, const struct host_rule *rule,
			  struct sorted candidates)
{
	if (rule->table <= 0 || rule->table == RT_TABLE_MAIN || rule->table == RT_TABLE_LOCAL)
		return 0;
	SORTED_FOR_EACH(struct subnet_rail, rail, candidates)
		if (rule_applies(rule, rail->answer) && ARRAY_APPEND(*uses, { rule->table, rail }))
			return -ENOMEM;
	return 0;
}

static int list_table_uses(table_use_list *uses, const struct host *host,
			   const subnet_rail_list *rails)
{
	struct sorted by_netdev = { 0 };
	struct sorted by_address = { 0 };
	int err = SORTED_BUILD(&by_netdev, *rails, NULL, compare_netdevs);

	err = err ? err : SORTED_BUILD(&by_address, *rails, NULL, compare_addresses);
	ARRAY_FOR_EACH(rule, host->rules) {
		const struct sorted candidates =
			rule->oif[0] ? sorted_find(by_netdev, rule, compare_with_oif)
				     : sorted_find(by_address, rule, compare_with_source);

		err = err ? err : add_table_uses(uses, rule, candidates);
	}
	sorted_free(&by_netdev);
	sorted_free(&by_address);
	return err;
}

static int compare_uses(const void *left, const void *right)
{
	const struct table_use *a = left;
	const struct table_use *b = right;

	return a->table != b->table ? COMPARE(a->table, b->table)
				    : compare_subnets(a->rail, b->rail);
}

/* Marks the rails whose traffic a rule sends to a table that no other port in the subnet uses. */
static int mark_own_tables(const struct host *host, subnet_rail_list *rails)
{
	table_use_list uses = { 0 };
	struct sorted sorted = { 0 };
	int err = list_table_uses(&uses, host, rails);

	err = err ? err : SORTED_BUILD(&sorted, uses, NULL, compare_uses);
	for (struct sorted rest = sorted; rest.count;) {
		const struct table_use *first = rest.items[0];
		const struct sorted users = sorted_take_group(&rest, compare_uses);
		bool is_own = true;

		SORTED_FOR_EACH(const struct table_use, use, users)
			is_own &= answer_same_port(use->rail->answer, first->rail->answer);
		SORTED_FOR_EACH(const struct table_use, use, users)
			use->rail->has_own_table |= is_own;
	}
	sorted_free(&sorted);
	free(uses.items);
	return err;
}

static bool has_own_table(const struct host *host, const struct subnet_rail *rail)
{
	(void)host;
	return rail->has_own_table;
}

static bool ignores_arp(const struct host *host, const struct subnet_rail *rail)
{
	const int32_t own = rail->link->arp_ignore;
	const int32_t value = own > host->arp_ignore_all ? own : host->arp_ignore_all;

	return value == 1 || value == 2 || value == 8;
}

typedef bool (*rail_test)(const struct host *host, const struct subnet_rail *rail);

/* Adds a finding that names the rails that fail @test, if there are any. */
static struct finding *report_unless(struct doctor *doctor, const struct subnet_members *subnet,
				     rail_test test, const char *lack)
{
	struct finding *finding = NULL;

	ARRAY_FOR_EACH(rail, *subnet) {
		if (test(doctor->host, rail))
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

static void check_routing(struct doctor *doctor, const struct subnet_members *subnet)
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

		if (rail->has_own_table)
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

static void check_arp(struct doctor *doctor, const struct subnet_members *subnet)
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

static const struct host_port *ipoib_port_of(const struct host *host,
					     const struct rdmamap_answer *answer)
{
	const struct host_device *device = host_find_device(host, answer->ibdev_index);

	if (!device || answer->family != AF_INET || answer->transport != RDMAMAP_TRANSPORT_IB ||
	    answer->pkey < 0)
		return NULL;
	return host_find_port(device, answer->port);
}

/* Returns the best active address of each netdev in each subnet, sorted by subnet. */
static subnet_rail_list list_subnet_rails(struct doctor *doctor)
{
	const struct lookup active = { 0 };
	subnet_rail_list rails = { 0 };
	size_t kept = 0;

	LOOKUP_FOR_EACH(answer, doctor->map, &active) {
		const struct host_link *link = host_find_link(doctor->host, answer->ifindex);
		const struct host_link *master =
			link ? host_find_link(doctor->host, link->master) : NULL;
		const struct ip_address address = answer_address(answer);

		if (!link || !answer_is_routable(answer) ||
		    (size_t)answer->prefix_len >= 8 * ip_length(&address))
			continue;

		const struct subnet_rail rail = {
			.network = ip_network(&address, answer->prefix_len),
			.prefix_len = answer->prefix_len,
			.vrf = master && host_link_is(master, "vrf") ? master->ifindex : 0,
			.link = link,
			.answer = answer,
			.ipoib_port = ipoib_port_of(doctor->host, answer),
			.rank = rails.count,
		};

		doctor->findings->failed |= ARRAY_APPEND(rails, rail) != 0;
	}
	array_sort(rails.items, rails.count, sizeof(*rails.items), compare_rails);
	ARRAY_FOR_EACH(rail, rails)
		if (!kept || rail->link != rails.items[kept - 1].link ||
		    compare_subnets(rail, &rails.items[kept - 1]))
			rails.items[kept++] = *rail;
	rails.count = kept;
	return rails;
}

enum subnet_span {
	ON_ONE_PORT,
	ON_SEVERAL_PORTS
};

/* Calls @check for each subnet that has the given @span. */
static void check_subnets(struct doctor *doctor, const subnet_rail_list *rails,
			  enum subnet_span span,
			  void (*check)(struct doctor *doctor, const struct subnet_members *subnet))
{
	int32_t table = FIRST_SUGGESTED_TABLE - 1;

	for (size_t start = 0, end = 0; start < rails->count; start = end) {
		while (end < rails->count &&
		       compare_subnets(&rails->items[start], &rails->items[end]) == 0)
			end++;

		const struct subnet_members subnet = { &rails->items[start], end - start, &table };

		if (spans_ports(&subnet) == (span == ON_SEVERAL_PORTS))
			check(doctor, &subnet);
	}
}

enum doctor_data needs_details(const struct doctor *doctor)
{
	return doctor->host->has_details ? DATA_ENOUGH : DATA_MISSING;
}

void check_subnet_routing(struct doctor *doctor)
{
	subnet_rail_list rails = list_subnet_rails(doctor);

	doctor->findings->failed |= mark_own_tables(doctor->host, &rails) != 0;
	check_subnets(doctor, &rails, ON_SEVERAL_PORTS, check_routing);
	free(rails.items);
}

static bool is_on_ipoib(const void *rail)
{
	return ((const struct subnet_rail *)rail)->ipoib_port;
}

/* Two rails are equal if each gets the broadcasts that are for the other. */
static int compare_partitions(const void *left, const void *right)
{
	const struct subnet_rail *a = left;
	const struct subnet_rail *b = right;
	const uint64_t ours = host_port_subnet_prefix(a->ipoib_port);
	const uint64_t theirs = host_port_subnet_prefix(b->ipoib_port);

	if (a->vrf != b->vrf)
		return COMPARE(a->vrf, b->vrf);
	if (a->ipoib_port->sm_lid != b->ipoib_port->sm_lid)
		return COMPARE(a->ipoib_port->sm_lid, b->ipoib_port->sm_lid);
	if (ours != theirs)
		return COMPARE(ours, theirs);
	return COMPARE(a->answer->pkey & PKEY_PARTITION, b->answer->pkey & PKEY_PARTITION);
}

static int mark_shared_partitions(subnet_rail_list *rails)
{
	struct sorted sorted;
	const int err = SORTED_BUILD(&sorted, *rails, is_on_ipoib, compare_partitions);

	for (struct sorted rest = sorted; rest.count;) {
		const struct subnet_rail *first = rest.items[0];
		const struct sorted partition = sorted_take_group(&rest, compare_partitions);
		bool is_shared = false;

		SORTED_FOR_EACH(const struct subnet_rail, rail, partition)
			is_shared |= rail->ipoib_port != first->ipoib_port;
		SORTED_FOR_EACH(struct subnet_rail, rail, partition)
			rail->shares_partition = is_shared;
	}
	sorted_free(&sorted);
	return err;
}

/* An IPoIB partition is one broadcast domain, whatever its IP subnets are. */
static void check_partition(struct doctor *doctor, const struct subnet_members *subnet)
{
	ARRAY_FOR_EACH(rail, *subnet) {
		if (!rail->shares_partition || ignores_arp(doctor->host, rail))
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
}

void check_subnet_arp(struct doctor *doctor)
{
	subnet_rail_list rails = list_subnet_rails(doctor);

	doctor->findings->failed |= mark_shared_partitions(&rails) != 0;
	check_subnets(doctor, &rails, ON_SEVERAL_PORTS, check_arp);
	/* For a subnet on several ports, check_arp() has already reported the same setting. */
	check_subnets(doctor, &rails, ON_ONE_PORT, check_partition);
	free(rails.items);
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
	const struct lookup rows = lookup_of_port(port);

	LOOKUP_FOR_EACH(answer, doctor->map, &rows) {
		const struct host_route *route =
			answer_is_active(answer) && answer_is_routable(answer)
				? survey_route_beyond(doctor->survey, answer, true)
				: NULL;

		if (route)
			return route;
	}
	return survey_route_beyond(doctor->survey, port->best, false);
}

static bool needs_route(const struct rail_port *port)
{
	return port_works(port) && !host_port_works_without_address(port->port);
}

/* A working port that needs routes. */
struct routed_rail {
	const struct rail_port *port;
	const struct host_route *route; /* from route_beyond() */
};

typedef ARRAY(struct routed_rail) routed_rail_list;

struct route_check {
	routed_rail_list routed;
	routed_rail_list unrouted;
	size_t point_to_point; /* how many of them all are point-to-point links */
};

static bool is_comparable(const struct rail_port *port, const struct rail_port *other)
{
	return other->best->family == port->best->family &&
	       other->best->prefix_len == port->best->prefix_len && doctor_is_peer(port, other);
}

/*
 * Returns a rail that has the kind of route that @port lacks, or NULL. A larger subnet may need no
 * router, so in that case most of the peers must have a route. Several point-to-point links without
 * a route are taken to be direct cables to other hosts.
 */
static const struct routed_rail *find_model(const struct route_check *check,
					    const struct rail_port *port)
{
	const struct routed_rail *model = NULL;
	size_t routed = 0;
	size_t unrouted = 1;

	ARRAY_FOR_EACH(rail, check->routed) {
		if (rail->port->best->family == port->best->family && is_point_to_point(port) &&
		    (is_point_to_point(rail->port) ||
		     (rail->route->prefix_len && check->point_to_point == 1)))
			return rail;
		if (is_comparable(port, rail->port)) {
			model = rail;
			routed++;
		}
	}
	for (size_t i = 0; routed > unrouted && i < check->unrouted.count; i++)
		unrouted += is_comparable(port, check->unrouted.items[i].port);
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
			      const struct rail_port *port, const struct routed_rail *model)
{
	const struct rdmamap_answer *rail = port->best;
	const struct host_route *route = model->route;
	const bool known =
		host_bits(rail) == 1 || (host_bits(rail) == 2 && rail->family == AF_INET);
	struct ip_address gateway = answer_address(rail);

	gateway.bytes[ip_length(&gateway) - 1] ^= host_bits(rail) == 1 ? 1 : 3;
	buffer_add_text(commands, "ip route add ");
	add_destination(commands, route, model->port->best, rail);
	buffer_printf(commands, " via %s dev %s metric %d", known ? IP_TEXT(&gateway) : "GATEWAY",
		      TEXT_WORD(rail->netdev), free_metric(doctor->host, route));
	add_table(commands, doctor->host, route, rail);
	buffer_add(commands, "\n", 1);
}

/* The rule compares rails with each other, so a single rail needs no routes. */
enum doctor_data needs_routes(const struct doctor *doctor)
{
	size_t count = 0;

	ARRAY_FOR_EACH(port, doctor->ports)
		count += needs_route(port);
	return doctor->host->has_routes || count < 2 ? DATA_ENOUGH : DATA_MISSING;
}

static void report_no_route(struct doctor *doctor, const struct rail_port *port,
			    const struct routed_rail *model)
{
	struct finding *finding = doctor_add(doctor, SEVERITY_WARNING, "%s", port->best->netdev);

	buffer_add_text(&finding->cause, "no route");
	buffer_printf(
		&finding->evidence,
		"No route leads from %s/%d on %s beyond that subnet, although one does from %s. "
		"Connections from it to other hosts fail.",
		port->best->address, port->best->prefix_len, port->name, model->port->best->netdev);
	buffer_add_text(&finding->fix, "Give it the routes that the other rails have.");
	add_route_command(&finding->commands, doctor, port, model);
}

void check_rail_route(struct doctor *doctor)
{
	struct route_check check = { 0 };

	ARRAY_FOR_EACH(port, doctor->ports) {
		if (!needs_route(port))
			continue;

		const struct routed_rail rail = { port, route_beyond(doctor, port) };
		routed_rail_list *list = rail.route ? &check.routed : &check.unrouted;

		doctor->findings->failed |= ARRAY_APPEND(*list, rail) != 0;
		check.point_to_point += is_point_to_point(port);
	}
	ARRAY_FOR_EACH(rail, check.unrouted) {
		const struct routed_rail *model = find_model(&check, rail->port);

		if (model)
			report_no_route(doctor, rail->port, model);
	}
	free(check.routed.items);
	free(check.unrouted.items);
}
