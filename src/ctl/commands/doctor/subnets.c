/* SPDX-License-Identifier: BSD-2-Clause */
/* Rails that share a subnet: left alone, Linux routes and answers ARP for all through any one. */
#include <linux/rtnetlink.h>
#include <stdlib.h>

#include "ctl/commands/doctor/context.h"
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

bool doctor_rule_takes(const struct host_rule *rule, const struct rdmamap_answer *answer)
{
	const struct ip_address address = answer_address(answer);

	return rule->family == address.family && (rule->source_len || rule->oif[0]) &&
	       (!rule->source_len || ip_in_subnet(&address, &rule->source, rule->source_len)) &&
	       (!rule->oif[0] || strcmp(rule->oif, answer->netdev) == 0);
}

/* Whether a rule leads @rail to a table that no rule leads another port's address to. */
static bool has_own_table(const struct host *host, const struct shared_subnet *subnet,
			  const struct subnet_rail *rail)
{
	ARRAY_FOR_EACH(rule, host->rules) {
		bool own = true;

		if (!doctor_rule_takes(rule, rail->answer) || rule->table <= 0 ||
		    rule->table == RT_TABLE_MAIN || rule->table == RT_TABLE_LOCAL)
			continue;
		ARRAY_FOR_EACH(rival, host->rules)
			for (size_t i = 0; own && rival->table == rule->table && i < subnet->count;
			     i++)
				own = answer_same_port(subnet->items[i].answer, rail->answer) ||
				      !doctor_rule_takes(rival, subnet->items[i].answer);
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
static struct finding *report_unless(struct doctor *doctor, const char *id,
				     const struct shared_subnet *subnet, rail_test test,
				     const char *lack)
{
	struct finding *finding = NULL;

	ARRAY_FOR_EACH(rail, *subnet) {
		if (test(doctor->host, subnet, rail))
			continue;
		if (!finding) {
			finding = finding_add(&doctor->findings, id, SEVERITY_WARNING, "%s/%d",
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

static void check_routing(struct doctor *doctor, const struct shared_subnet *subnet, int32_t *table)
{
	struct finding *finding =
		report_unless(doctor, "shared-subnet-routing", subnet, has_own_table,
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
		*table = free_table(doctor->host, *table + 1);
		buffer_printf(&finding->commands, "%s route add %s/%d dev %s src %s table %d\n", ip,
			      IP_TEXT(&rail->network), rail->prefix_len,
			      TEXT_WORD(rail->link->name), rail->answer->address, *table);
		buffer_printf(&finding->commands, "%s rule add from %s table %d\n", ip,
			      rail->answer->address, *table);
	}
}

static void check_arp(struct doctor *doctor, const struct shared_subnet *subnet)
{
	struct finding *finding = report_unless(doctor, "shared-subnet-arp", subnet, ignores_arp,
						"arp_ignore is not 1 or 2 on");

	if (!finding)
		return;
	buffer_add_text(&finding->cause, "arp_ignore");
	buffer_add_text(&finding->evidence, ". Such a netdev answers ARP for the other rails too, "
					    "so peers send RDMA traffic to the wrong port.");
	buffer_add_text(&finding->fix,
			"Have each netdev answer and ask only with its own addresses.");
	buffer_add_text(&finding->commands, "sysctl -w net.ipv4.conf.all.arp_ignore=1 "
					    "net.ipv4.conf.all.arp_announce=2\n");
}

static size_t collect(const struct doctor *doctor, struct subnet_rail *rails)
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

void check_subnets(struct doctor *doctor)
{
	if (!doctor->host->has_details) {
		doctor_skip(doctor, "shared-subnet-routing");
		doctor_skip(doctor, "shared-subnet-arp");
		return;
	}

	struct subnet_rail *rails = calloc(doctor->routable.count + 1, sizeof(*rails));
	const size_t count = rails ? collect(doctor, rails) : 0;
	int32_t table = FIRST_SUGGESTED_TABLE - 1;

	doctor->findings.failed |= !rails;
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && compare_subnets(&rails[start], &rails[end]) == 0)
			end++;

		const struct shared_subnet subnet = { &rails[start], end - start };

		if (!spans_ports(&subnet))
			continue;
		check_routing(doctor, &subnet, &table);
		if (rails[start].network.family == AF_INET)
			check_arp(doctor, &subnet);
	}
	free(rails);
}
