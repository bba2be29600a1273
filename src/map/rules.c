/* SPDX-License-Identifier: BSD-2-Clause */
/* Decides which rows each address, netdev and port gets. */
#include <linux/if_ether.h>
#include <stdlib.h>

#include "map/builder.h"

/*
 * Makes an iWARP answer unusable unless rdma_cm binds there, which depends on the kernel. Linux
 * 6.12 accepts a port's netdev, its VLANs, and its parent if it is a VLAN itself. Linux 6.1 accepts
 * any netdev that has the port's first MAC.
 */
static void judge_iwarp_bind(const struct builder *builder, struct rdmamap_answer *answer,
			     const struct match *match)
{
	const struct host_address *address = match->address;
	const bool stacked = match->path->depth > 0;

	if (address->probe == HOST_PROBE_NONE) {
		if (stacked)
			row_set_unusable(answer, REASON_NO_RDMA_CM);
	} else if (address->probe == HOST_PROBE_REFUSED ||
		   host_probe_chose_other(address, answer->ibdev_index, answer->port)) {
		if (builder_has_rival(builder, address))
			row_set_unusable(answer, REASON_SHADOWED);
		else
			row_set_unusable(answer,
					 stacked ? REASON_IWARP_STACKED : REASON_BIND_REFUSED);
	}
}

/* True if the netdev has the port's first MAC, and no netdev with the address is stacked on it. */
static bool is_reached_only_by_mac(const struct builder *builder, const struct match *match)
{
	const struct host_gid *first = ARRAY_FIRST(match->port->gids);

	if (!first || memcmp(match->link->mac.bytes, first->gid, ETH_ALEN) != 0)
		return false;
	ARRAY_FOR_EACH(other, builder->host->addresses) {
		const struct host_link *link = host_find_link(builder->host, other->ifindex);

		if (link && ip_equal(&other->address, &match->address->address) &&
		    stack_find_path(&builder->stack, link, match->port))
			return false;
	}
	return true;
}

/*
 * Adds the iWARP port that the trial bind chose, if no stacking in this namespace leads to it. If
 * the address has a rival, the port may be the rival's. It is then added only if this netdev has a
 * way to it, through another namespace or by its MAC.
 */
static void add_bound_port(struct builder *builder, const struct match *local)
{
	struct match match = *local;

	match.device = host_find_device(builder->host, local->address->probe_device);
	match.port = match.device ? host_find_port(match.device, local->address->probe_port) : NULL;
	if (!match.port || match.port->transport != RDMAMAP_TRANSPORT_IWARP ||
	    stack_find_path(&builder->stack, local->link, match.port) ||
	    config_excludes_port(builder->config, match.device->name, match.port->number) ||
	    (builder_has_rival(builder, local->address) &&
	     !stack_leaves_namespace(&builder->stack, local->link) &&
	     !is_reached_only_by_mac(builder, &match)))
		return;

	const struct stack_path *own = stack_port_path(&builder->stack, match.port);

	match.gid = ARRAY_FIRST(match.port->gids);
	if (!own || !own->excluded)
		row_add(builder, SNAPSHOT_ROW_ADDRESS, &match);
}

/* Corrects the rows of an address, from @first_row on, with the result of its trial bind. */
static void apply_trial_bind(struct builder *builder, const struct match *local, size_t first_row)
{
	if (local->address->probe == HOST_PROBE_BOUND)
		add_bound_port(builder, local);
	if (local->address->probe != HOST_PROBE_REFUSED ||
	    !builder_has_rival(builder, local->address))
		return;
	for (size_t i = first_row; i < builder->rows.count; i++)
		if (answer_is_active(&builder->rows.items[i].answer))
			row_set_unusable(&builder->rows.items[i].answer, REASON_SHADOWED);
}

/* Returns the GID entry that a netdev uses for any address. On RoCE that is its default GID. */
static const struct host_gid *gid_of_path(const struct builder *builder,
					  const struct stack_path *path)
{
	if (path->port->transport == RDMAMAP_TRANSPORT_IB)
		return stack_ipoib_gid(stack_bottom(&builder->stack, path)->link, path->port);
	if (path->port->transport == RDMAMAP_TRANSPORT_ROCE)
		return roce_entry_of_link(builder, path->port, path->link);
	return ARRAY_FIRST(path->port->gids);
}

static void match_by_stacking(struct builder *builder, const struct stack_path *path,
			      const struct host_address *address)
{
	struct match match = match_of_path(path, address);

	match.gid = gid_of_path(builder, path);

	struct rdmamap_answer *answer = row_add(builder, SNAPSHOT_ROW_ADDRESS, &match);

	if (path->port->transport == RDMAMAP_TRANSPORT_IWARP)
		judge_iwarp_bind(builder, answer, &match);
	/* IPoIB follows a change of the port's GID, but a bond above it keeps the old one. */
	if (path->port->transport == RDMAMAP_TRANSPORT_IB && answer_is_active(answer) &&
	    !stack_ipoib_gid(path->link, path->port))
		row_set_unusable(answer, REASON_STALE_GID);
}

static enum reason why_never_mapped(const struct builder *builder, const struct match *local)
{
	if (ip_is_loopback(&local->address->address))
		return REASON_LOOPBACK;
	if (config_excludes_netdev(builder->config, local->link->name))
		return REASON_EXCLUDED;
	if (local->address->duplicate)
		return REASON_DUPLICATE;
	/* Such an address has a GID already, but nothing can bind to it. */
	return local->address->tentative ? REASON_TENTATIVE : REASON_NONE;
}

/* Adds the answers for an address. Returns the reason to give if it added none. */
static enum reason match_ports(struct builder *builder, const struct match *local)
{
	const size_t first_row = builder->rows.count;
	enum reason reason = roce_match(builder, local);

	STACK_FOR_EACH_PATH(path, &builder->stack, local->link) {
		if (path->excluded)
			reason = reason ? reason : REASON_EXCLUDED;
		else if (path->port->transport != RDMAMAP_TRANSPORT_ROCE)
			match_by_stacking(builder, path, local->address);
	}
	apply_trial_bind(builder, local, first_row);
	return reason ? reason : REASON_NO_RDMA_DEVICE;
}

static void add_address(struct builder *builder, const struct match *local)
{
	const size_t before = builder->rows.count;
	enum reason reason = why_never_mapped(builder, local);

	if (!reason)
		reason = match_ports(builder, local);
	if (builder->rows.count == before)
		row_add_unmapped(builder, SNAPSHOT_ROW_ADDRESS, local, reason);
}

static void add_addressless(struct builder *builder, enum snapshot_row_kind kind,
			    const struct match *match)
{
	struct rdmamap_answer *answer = row_add(builder, kind, match);

	if (!host_port_works_without_address(match->port) && answer->state < RDMAMAP_STATE_DOWN)
		row_set_unusable(answer, REASON_NO_ADDRESS);
}

static void add_bare_netdev(struct builder *builder, const struct host_link *link)
{
	const size_t before = builder->rows.count;
	const struct stack_path *first = stack_first_path(&builder->stack, link);
	const struct match local = { .link = link };

	for (const struct stack_path *path = first; path;
	     path = stack_next_path(&builder->stack, path)) {
		struct match match = match_of_path(path, NULL);

		match.gid = gid_of_path(builder, path);
		if (!path->excluded)
			add_addressless(builder, SNAPSHOT_ROW_NETDEV, &match);
	}
	if (builder->rows.count == before)
		row_add_unmapped(builder, SNAPSHOT_ROW_NETDEV, &local,
				 first || config_excludes_netdev(builder->config, link->name)
					 ? REASON_EXCLUDED
					 : REASON_NO_RDMA_DEVICE);
}

/* The rows of one device's addresses, as a chain of positions in builder->rows. */
struct device_rows {
	const uint32_t *next;
	uint32_t first;
};

/* True if an address's row already covers the port, or covers its GID @entry if that is given. */
static bool is_covered(const struct builder *builder, struct device_rows rows,
		       const struct match *match, const struct host_gid *entry)
{
	for (uint32_t i = rows.first; i != SNAPSHOT_NO_ROW; i = rows.next[i]) {
		const struct rdmamap_answer *answer = &builder->rows.items[i].answer;

		if (answer->port == match->port->number &&
		    (!entry || answer->gid_index == entry->index) &&
		    (answer_is_active(answer) || !host_port_works_without_address(match->port)))
			return true;
	}
	return false;
}

static bool has_address_in(const struct builder *builder, struct device_rows rows,
			   const struct match *match, int32_t pkey_index)
{
	for (uint32_t i = rows.first; i != SNAPSHOT_NO_ROW; i = rows.next[i]) {
		const struct rdmamap_answer *answer = &builder->rows.items[i].answer;

		if (answer->port == match->port->number && answer->pkey_index == pkey_index &&
		    answer_is_active(answer))
			return true;
	}
	return false;
}

/* Verbs can use a partition that has no IPoIB netdev. */
static void add_partitions(struct builder *builder, struct device_rows rows,
			   const struct host_device *device, const struct host_port *port)
{
	const struct match match = { .device = device,
				     .port = port,
				     .gid = ARRAY_FIRST(port->gids) };

	ARRAY_FOR_EACH(entry, port->pkeys) {
		if (host_find_pkey(port, entry->pkey) != entry ||
		    has_address_in(builder, rows, &match, entry->index))
			continue;

		struct rdmamap_answer *answer = row_add(builder, SNAPSHOT_ROW_PARTITION, &match);

		answer->pkey = entry->pkey;
		answer->pkey_index = entry->index;
	}
}

static void add_port(struct builder *builder, struct device_rows rows,
		     const struct host_device *device, const struct host_port *port)
{
	const struct stack_path *path = stack_port_path(&builder->stack, port);
	struct match match = { .device = device, .port = port };
	const bool roce = port->transport == RDMAMAP_TRANSPORT_ROCE;

	if (device->management_only ||
	    config_excludes_port(builder->config, device->name, port->number) ||
	    (path && path->excluded && !host_port_works_without_address(port))) {
		row_set_unusable(row_add(builder, SNAPSHOT_ROW_EXCLUDED_DEVICE, &match),
				 device->management_only ? REASON_MANAGEMENT_ONLY
							 : REASON_EXCLUDED);
		return;
	}
	if (path && !path->excluded)
		match = match_of_path(path, NULL);
	if (match.path)
		match.gid = gid_of_path(builder, path);
	else if (!roce)
		match.gid = ARRAY_FIRST(port->gids);
	if (!is_covered(builder, rows, &match, NULL))
		add_addressless(builder, SNAPSHOT_ROW_PORT, &match);
	if (port->transport == RDMAMAP_TRANSPORT_IB)
		add_partitions(builder, rows, device, port);
	for (size_t i = 0; !roce && i < port->gids.count; i++) {
		match.gid = &port->gids.items[i];
		if (!is_covered(builder, rows, &match, match.gid))
			add_addressless(builder, SNAPSHOT_ROW_GID, &match);
	}
}

/* Adds the rows of ports. The first @address_rows rows are those of the addresses. */
static void add_ports(struct builder *builder, size_t address_rows)
{
	const struct host *host = builder->host;
	uint32_t *firsts =
		reallocarray(NULL, host->devices.count + address_rows + 1, sizeof(*firsts));

	if (!firsts) {
		builder->failed = true;
		return;
	}

	uint32_t *next = firsts + host->devices.count;

	memset(firsts, 0xff, host->devices.count * sizeof(*firsts));
	for (uint32_t row = 0; row < address_rows; row++) {
		const struct host_device *device = builder->matches.items[row].device;

		if (device) {
			next[row] = firsts[device - host->devices.items];
			firsts[device - host->devices.items] = row;
		}
	}
	ARRAY_FOR_EACH(device, host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			add_port(builder,
				 (struct device_rows){ next, firsts[device - host->devices.items] },
				 device, port);
	free(firsts);
}

void rows_add_addresses(struct builder *builder, bool of_crowd)
{
	const struct host *host = builder->host;
	const struct host_link *link = NULL;

	ARRAY_FOR_EACH(address, host->addresses) {
		link = host_link_of_address(host, address, link);
		if (!link || builder_link(builder, link)->is_crowded != of_crowd)
			continue;
		builder->failed |= ARRAY_APPEND(builder->addresses, *address);
		add_address(builder, &(const struct match){ .address = address, .link = link });
	}
}

void rows_add_addressless(struct builder *builder)
{
	const size_t address_rows = builder->rows.count;

	ARRAY_FOR_EACH(link, builder->host->links)
		if (!builder_link(builder, link)->addresses)
			add_bare_netdev(builder, link);
	add_ports(builder, address_rows);
	roce_add_spare_gids(builder);
}
