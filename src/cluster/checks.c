/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Runs the checks of recordings. Each pass sorts the attachments by one key, such as the subnet or
 * the card model, and checks each set that shares the key. At the end, it reports the rails that no
 * pass has compared with another host's.
 */
#include <stdio.h>

#include "cluster/inventory.h"

struct checker {
	struct inventory *inventory;
	size_t *counts; /* scratch space, with one number for each node */
};

/* A key by which to divide the attachments, and the check to run on each part. */
struct check_pass {
	item_comparison *compare;
	void (*check)(struct inventory *inventory, struct subnet *subnet);
};

static int compare_addresses(const void *left, const void *right)
{
	const struct attachment *a = left;
	const struct attachment *b = right;

	return memcmp(&a->address, &b->address, sizeof(a->address));
}

/*
 * All hosts may share an address on docker0 and the like. It matters only on an RDMA port. If no
 * job would use it, it is a note, which also keeps the results of ping from reporting it.
 */
static void check_duplicate(struct inventory *inventory, struct subnet *subnet)
{
	struct findings *findings = inventory->findings;
	const size_t position = findings->list.count;
	struct grouping grouping = { 0 };

	if (!subnet->on_port || !subnet->any->address.family || subnet->hosts.count < 2)
		return;
	ARRAY_FOR_EACH(host, subnet->hosts) {
		buffer_add_text(grouping_add(&grouping, host->node->name), host->items->netdev);
		if (subnet->matters)
			host->node->reported |= TOPIC_DUPLICATE;
	}
	grouping_report_duplicate(&grouping, findings, IP_TEXT(&subnet->any->address));
	if (!subnet->matters && position < findings->list.count)
		findings->list.items[position].severity = SEVERITY_NOTE;
}

static int compare_subnets(const void *left, const void *right)
{
	const struct attachment *a = left;
	const struct attachment *b = right;

	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	return a->rail != b->rail ? COMPARE(a->rail, b->rail)
				  : compare_ranges(&a->subnet, &b->subnet);
}

static void name_by_range(struct subnet *subnet, const char *head, const struct range *range)
{
	snprintf(subnet->name, sizeof(subnet->name), "%s%s/%d", head, IP_TEXT(&range->network),
		 range->prefix_len);
}

/* Sets the name that findings use as their subject, and returns the scope of the subnet. */
static enum subnet_scope name_subnet(struct subnet *subnet)
{
	const struct attachment *any = subnet->any;

	switch (any->kind) {
	case GROUP_FABRIC:
		name_by_range(subnet, "InfiniBand ", &any->subnet);
		return IN_FABRIC;
	case GROUP_BARE:
		snprintf(subnet->name, sizeof(subnet->name), "ports without addresses");
		return IN_BARE_PORTS;
	case GROUP_ROUTED:
		snprintf(subnet->name, sizeof(subnet->name), "routed %s%s", any->netdev,
			 any->address.family == AF_INET6 ? " (IPv6)" : "");
		return IN_ADDRESSES;
	default:
		name_by_range(subnet, "", &any->subnet);
		return IN_ADDRESSES;
	}
}

static void check_subnet(struct inventory *inventory, struct subnet *subnet)
{
	const enum subnet_scope scope = name_subnet(subnet);
	const bool reported = subnet_check_presence(inventory, subnet);

	subnet_check_access(inventory, subnet);
	subnet_check_outage(inventory, subnet);
	subnet_check_gateways(inventory, subnet);
	subnet_check_properties(inventory, subnet, scope);
	ARRAY_FOR_EACH(host, subnet->hosts)
		for (size_t i = 0; i < host->count; i++)
			host->items[i].is_covered |= reported || subnet->active_hosts > 1;
}

static int compare_links(const void *left, const void *right)
{
	const struct attachment *a = left;
	const struct attachment *b = right;

	return compare_ranges(&a->link, &b->link);
}

/* Some properties, such as the VLAN, must agree within a subnet but may differ beyond a router. */
static void check_link(struct inventory *inventory, struct subnet *subnet)
{
	if (!subnet->any->address.family)
		return;
	name_by_range(subnet, "", &subnet->any->link);
	subnet_check_properties(
		inventory, subnet,
		range_is_point_to_point(&subnet->any->link) ? IN_LINK : IN_LINK | IN_SHARED_LINK);
}

static int compare_models(const void *left, const void *right)
{
	const struct attachment *a = left;
	const struct attachment *b = right;

	return COMPARE(a->card.model, b->card.model);
}

static void check_model(struct inventory *inventory, struct subnet *subnet)
{
	const char *board = "";

	ARRAY_FOR_EACH(host, subnet->hosts)
		if (host->items->card.board_id[0])
			board = host->items->card.board_id;
	if (*board)
		snprintf(subnet->name, sizeof(subnet->name), "board %s", board);
	else
		snprintf(subnet->name, sizeof(subnet->name), "PCI device 0x%04x",
			 (unsigned int)subnet->any->card.pci_device_id);
	subnet_check_properties(inventory, subnet, IN_MODEL);
}

static bool is_counted(const void *attachment)
{
	return attachment_counts(attachment);
}

static int compare_ports(const void *left, const void *right)
{
	const struct attachment *a = left;
	const struct attachment *b = right;

	if (a->node != b->node)
		return COMPARE(a->node, b->node);
	if (a->ibdev_index != b->ibdev_index)
		return COMPARE(a->ibdev_index, b->ibdev_index);
	return COMPARE(a->port, b->port);
}

/*
 * Moves the best attachment of each active port to the front, and returns their number. A port's
 * best attachment is its first one. They are marked and then moved, so that they keep their order.
 */
static size_t gather_ports(struct inventory *inventory, struct attachment *items, size_t count)
{
	struct sorted counted;
	size_t ports = 0;

	inventory->findings->failed |= sorted_build(&counted, items, count, sizeof(*items),
						    is_counted, compare_ports) != 0;
	for (size_t i = 0; i < count; i++)
		items[i].leads_port = false;
	for (struct sorted rest = counted; rest.count;)
		((struct attachment *)sorted_take_group(&rest, compare_ports).items[0])
			->leads_port = true;
	sorted_free(&counted);
	for (size_t i = 0; i < count; i++) {
		if (!items[i].leads_port)
			continue;

		const struct attachment leader = items[i];

		items[i] = items[ports];
		items[ports++] = leader;
	}
	return ports;
}

/* Returns the most common count other than 0, and the higher one on a tie. It sorts @counts. */
static size_t most_common(size_t *counts, size_t length)
{
	size_t best = 0;
	size_t best_run = 0;

	array_sort(counts, length, sizeof(*counts), compare_sizes);
	for (size_t i = 0, run = 0; i < length; i++) {
		run = i && counts[i] == counts[i - 1] ? run + 1 : 1;
		if (counts[i] && run >= best_run) {
			best = counts[i];
			best_run = run;
		}
	}
	return best;
}

/* Divides the attachments that share a key by host, and runs the check of @pass on them. */
static void check_part(struct checker *checker, const struct check_pass *pass,
		       struct attachment *items, size_t count)
{
	struct inventory *inventory = checker->inventory;
	struct subnet subnet = { .any = items };

	for (size_t i = 0; i < count; i++) {
		subnet.on_port |= items[i].device[0] != '\0';
		subnet.matters |= !items[i].is_aside;
	}
	for (size_t start = 0, end; start < count; start = end) {
		struct presence *host = ARRAY_ADD(subnet.hosts);

		if (!host) {
			inventory->findings->failed = true;
			break;
		}
		end = run_end(items, count, sizeof(*items), start, attachment_compare_nodes);
		*host = (struct presence){ &inventory->nodes.items[items[start].node],
					   &items[start],
					   gather_ports(inventory, &items[start], end - start) };
		checker->counts[subnet.hosts.count - 1] = host->count;
		subnet.active_hosts += host->count > 0;
	}
	subnet.usual = most_common(checker->counts, subnet.hosts.count);
	if (subnet.matters || pass->check == check_duplicate)
		pass->check(inventory, &subnet);
	free(subnet.hosts.items);
}

/* Orders by the key of the pass, and then by rank, which keeps each node's attachments together. */
static int compare_in_pass(const void *left, const void *right, void *pass)
{
	const struct attachment *a = left;
	const struct attachment *b = right;
	const int order = ((const struct check_pass *)pass)->compare(left, right);

	return order ? order : COMPARE(a->rank, b->rank);
}

static void run_pass(struct checker *checker, struct check_pass pass)
{
	struct attachment *all = checker->inventory->attachments.items;
	const size_t count = checker->inventory->attachments.count;

	if (count)
		qsort_r(all, count, sizeof(*all), compare_in_pass, &pass);
	for (size_t start = 0, end; start < count; start = end) {
		end = run_end(all, count, sizeof(*all), start, pass.compare);
		check_part(checker, &pass, &all[start], end - start);
	}
}

/*
 * @items are the attachments of @node, sorted by port. Adds each active port that was not compared
 * to @grouping. Returns true if there is such a port and no port of the node was compared.
 */
static bool add_uncompared(struct grouping *grouping, const struct node *node,
			   const struct attachment *items, size_t count)
{
	const size_t before = grouping->entries.count;
	bool any_covered = false;

	for (size_t start = 0, end; start < count; start = end) {
		bool active = false;
		bool is_covered = false;

		end = run_end(items, count, sizeof(*items), start, compare_ports);
		for (size_t i = start; i < end; i++) {
			active |= !items[i].is_aside && items[i].state == RDMAMAP_STATE_ACTIVE;
			is_covered |= items[i].is_covered;
		}
		if (active && !is_covered)
			buffer_printf(grouping_add(grouping, node->name), "%s:%d",
				      items[start].device, items[start].port);
		any_covered |= is_covered;
	}
	return !any_covered && grouping->entries.count > before;
}

static void report_no_rails(struct inventory *inventory)
{
	struct grouping grouping = { 0 };

	ARRAY_FOR_EACH(node, inventory->nodes)
		buffer_add_text(grouping_add(&grouping, node->name), "no rail");

	const struct finding_words words = {
		ID_NOT_COMPARED,
		SEVERITY_WARNING,
		"all hosts",
		"No host has a rail to compare. Their ports are not active, or have only "
		"link-local addresses.",
		"Run rdma-mapctl doctor on one of the hosts.",
	};

	grouping_report(&grouping, inventory->findings, words);
}

static void report_uncompared(struct inventory *inventory)
{
	const struct attachment *all = inventory->attachments.items;
	struct grouping grouping = { 0 };
	bool whole_host = false;

	if (inventory->nodes.count < 2)
		return;
	if (!inventory->usual_ports)
		report_no_rails(inventory);
	SORT(inventory->attachments, compare_ports);
	for (size_t start = 0, end; start < inventory->attachments.count; start = end) {
		end = RUN_END(inventory->attachments, start, attachment_compare_nodes);
		whole_host |= add_uncompared(&grouping, &inventory->nodes.items[all[start].node],
					     &all[start], end - start);
	}
	inventory->uncompared = grouping.entries.count;

	const struct finding_words words = {
		ID_NOT_COMPARED,
		whole_host ? SEVERITY_WARNING : SEVERITY_NOTE,
		"unmatched rails",
		"These rails were not compared. No other host has an active rail in the same "
		"subnet, or a routed rail with the same netdev name, PCI address or device name.",
		"If they belong to the rails of other hosts, give the whole range of each rail "
		"with --subnet.",
	};

	grouping_report(&grouping, inventory->findings, words);
}

static void find_usual_counts(const struct checker *checker)
{
	struct inventory *inventory = checker->inventory;
	const size_t nodes = inventory->nodes.count;

	for (size_t i = 0; i < nodes; i++)
		checker->counts[i] = (size_t)inventory->nodes.items[i].active_ports;
	inventory->usual_ports = (int32_t)most_common(checker->counts, nodes);
	for (size_t i = 0; i < nodes; i++)
		checker->counts[i] = (size_t)inventory->nodes.items[i].rails;
	inventory->usual_rails = (int32_t)most_common(checker->counts, nodes);
}

void inventory_check(struct inventory *inventory)
{
	struct checker checker = { inventory, calloc(inventory->nodes.count + 1, sizeof(size_t)) };

	if (!checker.counts) {
		inventory->findings->failed = true;
		return;
	}
	find_usual_counts(&checker);
	inventory_match(inventory);
	run_pass(&checker, (struct check_pass){ compare_addresses, check_duplicate });
	run_pass(&checker, (struct check_pass){ compare_subnets, check_subnet });
	run_pass(&checker, (struct check_pass){ compare_links, check_link });
	run_pass(&checker, (struct check_pass){ compare_models, check_model });
	inventory_check_totals(inventory);
	report_uncompared(inventory);
	free(checker.counts);
}
