/* SPDX-License-Identifier: BSD-2-Clause */
/* Copies into the inventory what the checks need from a recorded host. */
#include "cluster/inventory.h"

#include <stdio.h>

#include "rails/rails.h"
#include "util/text.h"

#define SUBNET_PREFIX_BITS 64

/*
 * A recording without a forced class may mean that there is none, or that its writer did not read
 * classes. Every writer that records the limit on locked memory also records the class.
 */
struct port_class inventory_class_of(const struct survey *survey,
				     const struct rdmamap_answer *answer)
{
	struct port_class class = class_of_answer(&survey->stack, answer);

	if (survey->host->memlock_kib < 0)
		class.lacking &= ~CLASS_BIT(CLASS_FROM_DRIVER);
	return class;
}

static void add_card(struct attachment *added, const struct host *host)
{
	const struct host_device *device = host_find_device(host, added->ibdev_index);

	added->card.pci_device_id = device ? device->pci_device_id : -1;
	if (!device)
		return;
	added->is_closed = device->open_error[0] != '\0';
	TEXT_COPY(added->card.board_id, device->board_id);
	TEXT_COPY(added->card.firmware, device->firmware);
	TEXT_COPY(added->card.pci, device->pci);
}

/* Appends an attachment for @answer to the newest node. Returns NULL if memory ran out. */
static struct attachment *attach(struct inventory *inventory, const struct survey *survey,
				 const struct rdmamap_answer *answer)
{
	struct attachment *added = ARRAY_ADD(inventory->attachments);

	if (!added)
		return NULL;
	*added = (struct attachment){ .node = inventory->nodes.count - 1,
				      .rank = inventory->attachments.count,
				      .prefix_len = answer->prefix_len,
				      .state = answer->state,
				      .ifindex = answer->ifindex,
				      .ibdev_index = answer->ibdev_index,
				      .port = answer->port,
				      .transport = answer->transport,
				      .gid_type = answer->gid_type,
				      .gid_index = answer->gid_index,
				      .mtu = answer->mtu,
				      .rdma_mtu = answer->rdma_mtu,
				      .pkey = answer->pkey,
				      .rate_mbps = answer->rate_mbps,
				      .class = inventory_class_of(survey, answer),
				      .vlan_count = answer->vlan_count };
	memcpy(added->vlans, answer->vlans, sizeof(added->vlans));
	TEXT_COPY(added->device, answer->device);
	TEXT_COPY(added->netdev, answer->netdev);
	TEXT_COPY(added->reason, answer->reason);
	add_card(added, survey->host);
	return added;
}

static bool is_compared(const struct ip_address *address)
{
	return address->family && !ip_is_link_local(address) && !ip_is_loopback(address);
}

/* True if @answer is on a port, and is the best such answer of its netdev in the subnet @link. */
static bool is_primary(const struct snapshot *map, const struct rdmamap_answer *answer,
		       const struct range *link)
{
	const struct lookup on_ports = { .filter = { .netdev = answer->netdev,
						     .ifindex = answer->ifindex,
						     .flags = RDMAMAP_ANY_STATE } };

	if (!answer->device[0])
		return false;
	LOOKUP_FOR_EACH(other, map, &on_ports) {
		const struct ip_address address = answer_address(other);

		if (is_compared(&address) && other->prefix_len == answer->prefix_len &&
		    ip_in_subnet(&address, &link->network, link->prefix_len))
			return other == answer;
	}
	return false;
}

/* Moves @added into the first range of --subnet that holds it. */
static void apply_joined_ranges(const struct inventory *inventory, struct attachment *added)
{
	ARRAY_FOR_EACH(range, inventory->joined)
		if (ip_in_subnet(&added->address, &range->network, range->prefix_len)) {
			added->kind = GROUP_JOINED;
			added->subnet = *range;
			return;
		}
}

/* Addresses without a port are kept too, because their reasons say why a host lacks a rail. */
static bool add_addresses(struct inventory *inventory, const struct survey *survey)
{
	struct node *node = &inventory->nodes.items[inventory->nodes.count - 1];
	char place[PLACE_SIZE];

	LOOKUP_FOR_EACH(answer, survey->map, &lookup_everything) {
		const struct ip_address address = answer_address(answer);

		if (!is_compared(&address))
			continue;

		struct attachment *added = attach(inventory, survey, answer);

		if (!added)
			return false;
		added->address = address;
		added->subnet = added->link = range_around(&address, answer->prefix_len);
		added->is_primary = is_primary(survey->map, answer, &added->link);
		added->has_gateway = added->is_primary && survey_route_beyond(survey, answer, true);
		apply_joined_ranges(inventory, added);
		if (added->is_primary && *attachment_write_place(added, place))
			buffer_add_text(buffer_next_item(&node->places, ","), place);
	}
	return !node->places.failed;
}

static bool add_to_fabric(struct attachment *added, const struct host_port *port,
			  const struct rdmamap_answer *answer)
{
	const struct ip_address gid = ip_from_bytes(AF_INET6, answer->gid_bytes);
	struct buffer table = { 0 };

	added->kind = GROUP_FABRIC;
	added->subnet = range_around(&gid, SUBNET_PREFIX_BITS);
	ARRAY_FOR_EACH(entry, port->pkeys)
		buffer_printf(buffer_next_item(&table, " "), "%d=0x%04x", entry->index,
			      (unsigned int)entry->pkey);
	added->pkey_table = table.data;
	return !table.failed;
}

/* Counts an active port, and gives it an attachment if it works without an address. */
static bool add_port(struct inventory *inventory, const struct survey *survey,
		     const struct host_device *device, const struct host_port *port)
{
	const struct lookup active = { .filter = { .device = device->name, .port = port->number } };
	const struct rdmamap_answer *best = lookup_best(survey->map, &active);

	if (!best)
		return true;

	const struct ip_address address = answer_address(best);

	if (port->transport == RDMAMAP_TRANSPORT_IB || !ip_is_link_local(&address))
		inventory->nodes.items[inventory->nodes.count - 1].active_ports++;
	if (!host_port_works_without_address(port))
		return true;

	struct attachment *added = attach(inventory, survey, best);

	if (!added)
		return false;
	added->kind = GROUP_BARE;
	return port->transport != RDMAMAP_TRANSPORT_IB || add_to_fabric(added, port, best);
}

static bool add_attachments(struct inventory *inventory, const struct survey *survey)
{
	if (!add_addresses(inventory, survey))
		return false;
	ARRAY_FOR_EACH(device, survey->host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			if (!add_port(inventory, survey, device, port))
				return false;
	return true;
}

/* A job uses one address of each rail. For a lost rail, that is the one that it would have used. */
static bool is_on_rail(const struct attachment *each, const struct rail_port *port)
{
	if (!port || !port_is_rail_or_lost(port))
		return false;

	const struct rdmamap_answer *used = port->role == ROLE_RAIL ? port->answer : port->fault;
	const struct ip_address address = answer_address(used);

	return !each->address.family ||
	       (each->ifindex == used->ifindex &&
		ip_in_subnet(&address, &each->link.network, each->link.prefix_len));
}

static void set_aside(struct attachment *each, const struct rails *rails)
{
	each->is_aside =
		!is_on_rail(each, ports_find(&rails->ports, each->ibdev_index, each->port));
}

/*
 * Records which rails a job would get on the newest node, and which it has lost. The node's
 * attachments start at the index @first.
 */
static int note_rails(struct inventory *inventory, size_t first, const struct survey *survey,
		      struct error *error)
{
	struct node *node = &inventory->nodes.items[inventory->nodes.count - 1];
	struct rails rails = { 0 };
	int err = rails_choose(&rails, survey, &rails_plain_question);

	for (size_t i = first; !err && inventory->only_rails && i < inventory->attachments.count;
	     i++)
		set_aside(&inventory->attachments.items[i], &rails);
	node->rails = (int32_t)rails.chosen.count;
	if (rails.reason == REASON_RAIL_DOWN)
		rails_name_lost(&node->lost, &rails);
	if (rails.reason == REASON_TOO_FEW)
		buffer_printf(&node->lost, "fewer than the %d that it declares",
			      survey->host->rails.expect);
	if (err == -EINVAL)
		error_format(error, "%s", rails.why.message);
	else if (err || node->lost.failed)
		err = error_set(error, -ENOMEM, "out of memory");
	rails_free(&rails);
	return err;
}

int inventory_add(struct inventory *inventory, const char *path, size_t line,
		  const struct survey *survey, struct error *error)
{
	const size_t first = inventory->attachments.count;
	struct node *node = ARRAY_ADD(inventory->nodes);

	if (!node || !origin_init(&node->origin, path, line, survey->host->hostname) ||
	    !add_attachments(inventory, survey))
		return error_set(error, -ENOMEM, "out of memory");
	node->knows_routes = survey->host->has_routes;
	ARRAY_FOR_EACH(port, survey->ports)
		node->has_closed_port |= port->device->open_error[0] && port_works(port);
	return note_rails(inventory, first, survey, error);
}

int inventory_mark_skipped(struct inventory *inventory, const char *id)
{
	ARRAY_FOR_EACH(known, inventory->skipped)
		if (strcmp(*known, id) == 0)
			return 0;
	return ARRAY_APPEND(inventory->skipped, id);
}

void inventory_name_nodes(struct inventory *inventory)
{
	origin_list origins = { 0 };

	ARRAY_FOR_EACH(node, inventory->nodes)
		if (!node->is_outdated && ARRAY_APPEND(origins, &node->origin))
			inventory->findings->failed = true;
	origins_find_namesakes(&origins);
	ARRAY_FOR_EACH(node, inventory->nodes)
		node->name = origin_name(&node->origin);
	free(origins.items);
}

static void node_free(struct node *node)
{
	origin_free(&node->origin);
	buffer_free(&node->lost);
	buffer_free(&node->places);
	buffer_free(&node->facts);
	findings_free(&node->health);
}

void inventory_drop_outdated(struct inventory *inventory)
{
	struct attachment *all = inventory->attachments.items;
	size_t attachments = 0;
	size_t nodes = 0;

	for (size_t i = 0, next = 0; i < inventory->nodes.count; i++) {
		struct node *node = &inventory->nodes.items[i];

		for (; next < inventory->attachments.count && all[next].node == i; next++) {
			all[next].node = nodes;
			if (node->is_outdated)
				free(all[next].pkey_table);
			else
				all[attachments++] = all[next];
		}
		if (node->is_outdated)
			node_free(node);
		else
			inventory->nodes.items[nodes++] = *node;
	}
	inventory->attachments.count = attachments;
	inventory->nodes.count = nodes;
}

void inventory_free(struct inventory *inventory)
{
	ARRAY_FOR_EACH(attachment, inventory->attachments)
		free(attachment->pkey_table);
	free(inventory->attachments.items);
	ARRAY_FOR_EACH(node, inventory->nodes)
		node_free(node);
	free(inventory->marks.items);
	free(inventory->nodes.items);
	free(inventory->skipped.items);
	free(inventory->joined.items);
	buffer_free(&inventory->missing_links);
}

const char *attachment_write_place(const struct attachment *each, char text[PLACE_SIZE])
{
	text[0] = '\0';
	if (each->card.pci[0])
		snprintf(text, PLACE_SIZE, "%s %s", each->card.pci, each->netdev);
	return text;
}

/* Behind a router, a job that may not open one port can use another in its place. */
bool attachment_counts(const struct attachment *each)
{
	return each->state == RDMAMAP_STATE_ACTIVE &&
	       (!each->is_aside ||
		(each->is_closed && (each->has_gateway || each->kind == GROUP_ROUTED)));
}

int attachment_compare_nodes(const void *left, const void *right)
{
	const struct attachment *a = left;
	const struct attachment *b = right;

	return COMPARE(a->node, b->node);
}
