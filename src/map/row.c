/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds a row to the map, and fills in the fields of its answer. */
#include <sys/param.h>

#include "map/builder.h"
#include "map/class.h"
#include "util/text.h"

static void set_state(struct rdmamap_answer *answer, int32_t state, enum reason reason)
{
	answer->state = state;
	TEXT_COPY(answer->reason,
		  reason_name(state == RDMAMAP_STATE_ACTIVE ? REASON_NONE : reason));
}

static void fill_address(struct rdmamap_answer *answer, const struct host_address *address)
{
	answer->family = address->address.family;
	answer->prefix_len = address->prefix_len;
	memcpy(answer->address_bytes, address->address.bytes, sizeof(answer->address_bytes));
	ip_format(&address->address, answer->address);
	TEXT_COPY(answer->label, address->label);
}

static void fill_link(struct rdmamap_answer *answer, const struct host_link *link)
{
	answer->ifindex = link->ifindex;
	answer->mtu = link->mtu;
	answer->carrier = (int8_t)(link->up && link->carrier);
	answer->mac_len = (uint8_t)link->mac.length;
	memcpy(answer->mac_bytes, link->mac.bytes, link->mac.length);
	mac_format(link->mac.bytes, link->mac.length, answer->mac);
	TEXT_COPY(answer->netdev, link->name);
}

/* The stack is walked downwards, so each VLAN's tag goes outside the tags found so far. */
static void add_outer_vlan(struct rdmamap_answer *answer, const struct host_link *link)
{
	if (link->vlan_id < 0 || answer->vlan_count == RDMAMAP_MAX_VLANS)
		return;
	memmove(answer->vlans + 1, answer->vlans, answer->vlan_count++ * sizeof(*answer->vlans));
	answer->vlans[0] = (uint16_t)link->vlan_id;
}

static void fill_stacking(struct rdmamap_answer *answer, const struct builder *builder,
			  const struct match *match)
{
	const struct host_link *link = match->link;

	for (const struct stack_path *path = match->path; path && path->below != STACK_NONE;) {
		add_outer_vlan(answer, path->link);
		path = stack_below(&builder->stack, path);
		link = path->link;
	}
	if (match->path) {
		const struct host_link *parent =
			host_link_is_ipoib(link) && !link->parent_foreign
				? host_find_link(builder->host, link->parent)
				: NULL;

		TEXT_COPY(answer->lower_netdev, parent ? parent->name : link->name);
	}
	/* Go on below the path: a soft device can sit on a VLAN, and a VLAN may have no path. */
	for (int32_t i = 0; link && i < RDMAMAP_MAX_VLANS; i++) {
		add_outer_vlan(answer, link);
		link = stack_parent(builder->host, link);
	}
}

void row_fill_link(struct rdmamap_answer *answer, const struct builder *builder,
		   const struct match *match)
{
	fill_link(answer, match->link);
	fill_stacking(answer, builder, match);
}

static void fill_port(struct rdmamap_answer *answer, const struct host_device *device,
		      const struct host_port *port)
{
	TEXT_COPY(answer->device, device->name);
	TEXT_COPY(answer->pci, device->pci);
	answer->ibdev_index = device->index;
	answer->numa_node = device->numa_node;
	answer->max_qp_rd_atom = device->max_qp_rd_atom;
	answer->max_qp_init_rd_atom = device->max_qp_init_rd_atom;
	answer->max_res_rd_atom = device->max_res_rd_atom;
	answer->port = port->number;
	answer->transport = port->transport;
	answer->port_state = port->state;
	answer->rdma_mtu = port->active_mtu;
	answer->rate_mbps = port->rate_mbps;
	answer->function = device->function;
	if (port->transport == RDMAMAP_TRANSPORT_IB)
		answer->lid = port->lid;
	if (port->pkeys.count) {
		answer->pkey = port->pkeys.items[0].pkey;
		answer->pkey_index = port->pkeys.items[0].index;
	}
}

static int32_t least_mtu(const struct builder *builder, const struct match *match)
{
	const struct host_link *link = match->link;
	int32_t mtu = INT32_MAX;

	for (const struct stack_path *path = match->path; path;
	     path = stack_below(&builder->stack, path)) {
		link = path->link;
		mtu = MIN(mtu, link->mtu);
	}
	for (int32_t i = 0; link && i < RDMAMAP_MAX_VLANS; i++) {
		mtu = MIN(mtu, link->mtu);
		link = stack_parent(builder->host, link);
	}
	return mtu;
}

/*
 * Only RoCE is limited by the netdevs' MTUs. InfiniBand packets pass through no netdev, and iWARP
 * is a stream that TCP cuts to size. The kernel derives a RoCE port's MTU from its netdev's, so it
 * is known even if the device cannot be opened.
 */
static void fill_mtus(struct rdmamap_answer *answer, const struct builder *builder,
		      const struct match *match)
{
	if (match->port->transport != RDMAMAP_TRANSPORT_ROCE) {
		answer->path_mtu = answer->rdma_mtu;
		return;
	}
	if (host_port_lacks_roce(match->port) || (answer->rdma_mtu < 0 && !match->link))
		return;
	if (answer->rdma_mtu < 0 && match->path)
		answer->rdma_mtu = roce_mtu_within(
			stack_bottom(&builder->stack, match->path)->link->mtu, ROCE_LARGEST_MTU);
	answer->path_mtu =
		roce_mtu_within(least_mtu(builder, match),
				answer->rdma_mtu < 0 ? ROCE_LARGEST_MTU : answer->rdma_mtu);
}

static void fill_gid(struct rdmamap_answer *answer, const struct host_gid *entry)
{
	answer->gid_index = entry->index;
	answer->gid_type = entry->type;
	memcpy(answer->gid_bytes, entry->gid, GID_BYTES);
	gid_format(entry->gid, answer->gid);
}

static void fill_partition(struct rdmamap_answer *answer, const struct host_link *ipoib,
			   const struct host_port *port)
{
	answer->pkey = -1;
	answer->pkey_index = -1;
	if (ipoib->broadcast.length != MAC_MAX_BYTES)
		return;
	answer->pkey = ipoib->broadcast.bytes[8] << 8 | ipoib->broadcast.bytes[9];

	const struct host_pkey *entry = host_find_pkey(port, answer->pkey);

	if (entry)
		answer->pkey_index = entry->index;
}

static void fill_class(struct rdmamap_answer *answer, const struct builder *builder)
{
	const struct port_class class = class_of_answer(&builder->stack, answer);

	answer->traffic_class = class.traffic_class;
	answer->service_level = class.service_level;
}

static bool needs_netdev(enum snapshot_row_kind kind, const struct host_port *port)
{
	return kind == SNAPSHOT_ROW_ADDRESS || kind == SNAPSHOT_ROW_NETDEV ||
	       !host_port_works_without_address(port);
}

static void fill_state(struct rdmamap_answer *answer, enum snapshot_row_kind kind,
		       const struct match *match)
{
	const bool infiniband = match->port->transport == RDMAMAP_TRANSPORT_IB;
	enum reason reason = REASON_NONE;

	if (match->path && needs_netdev(kind, match->port)) {
		set_state(answer, match->path->state, match->path->reason);
	} else if (match->link && needs_netdev(kind, match->port)) {
		const int32_t state = stack_link_state(match->link, &reason);

		set_state(answer, state, reason);
	}
	if (host_port_lacks_roce(match->port)) {
		set_state(answer, RDMAMAP_STATE_UNUSABLE, REASON_ROCE_DISABLED);
	} else if (!host_port_is_active(match->port)) {
		/*
		 * On Ethernet, a netdev that is down takes its port down, so the netdev's reason is
		 * kept. On InfiniBand the port is the cause.
		 */
		if (infiniband || answer->state != RDMAMAP_STATE_DOWN)
			set_state(answer, RDMAMAP_STATE_DOWN, REASON_PORT_DOWN);
	} else if (infiniband && answer->pkey >= 0 && answer->pkey_index < 0) {
		set_state(answer, RDMAMAP_STATE_UNUSABLE, REASON_NO_PKEY);
	}
}

static struct snapshot_row *new_row(struct builder *builder, const struct match *match)
{
	struct snapshot_row *row =
		ARRAY_APPEND(builder->matches, *match) ? NULL : ARRAY_ADD(builder->rows);

	builder->failed |= !row;
	return row ? row : &builder->spare;
}

struct rdmamap_answer *row_add(struct builder *builder, enum snapshot_row_kind kind,
			       const struct match *match)
{
	struct snapshot_row *row = new_row(builder, match);
	struct rdmamap_answer *answer = &row->answer;

	row->kind = kind;
	answer_clear(answer);
	answer->state = RDMAMAP_STATE_ACTIVE;
	if (match->address) {
		fill_address(answer, match->address);
		answer->ambiguous = (int8_t)builder_is_shared(builder, match->address);
	}
	if (match->link)
		row_fill_link(answer, builder, match);
	if (!match->port)
		return answer;
	fill_port(answer, match->device, match->port);
	fill_mtus(answer, builder, match);
	if (match->gid)
		fill_gid(answer, match->gid);
	if (match->path && match->port->transport == RDMAMAP_TRANSPORT_IB &&
	    needs_netdev(kind, match->port))
		fill_partition(answer, stack_bottom(&builder->stack, match->path)->link,
			       match->port);
	fill_class(answer, builder);
	fill_state(answer, kind, match);
	return answer;
}

void row_set_unusable(struct rdmamap_answer *answer, enum reason reason)
{
	set_state(answer, RDMAMAP_STATE_UNUSABLE, reason);
}

void row_add_unmapped(struct builder *builder, enum snapshot_row_kind kind,
		      const struct match *match, enum reason reason)
{
	const struct match local = { .address = match->address, .link = match->link };

	row_set_unusable(row_add(builder, kind, &local), reason);
}
