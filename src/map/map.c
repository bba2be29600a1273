/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Builds the map: makes rows for each address, netdev and port, ranks them, and writes the
 * snapshot.
 */
#include "map/map.h"

#include <stdlib.h>

#include "host/recording.h"
#include "map/builder.h"
#include "map/rank.h"
#include "snapshot/snapshot.h"

/*
 * True if another netdev competes for @address. A link-local address is bound with its scope, so it
 * has no rivals.
 */
static bool has_rival(const struct builder *builder, const struct host_address *address)
{
	return builder_is_shared(builder, address) && !ip_is_link_local(&address->address);
}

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
		if (has_rival(builder, address))
			row_set_unusable(answer, REASON_SHADOWED);
		else
			row_set_unusable(answer,
					 stacked ? REASON_IWARP_STACKED : REASON_BIND_REFUSED);
	}
}

/*
 * Adds the iWARP port that the trial bind chose, if no stacking in this namespace leads to it. If
 * the address has a rival, the port may be the rival's, and is added only if the stack leaves the
 * namespace.
 */
static void add_bound_port(struct builder *builder, const struct match *local)
{
	struct match match = *local;

	match.device = host_find_device(builder->host, local->address->probe_device);
	match.port = match.device ? host_find_port(match.device, local->address->probe_port) : NULL;
	if (!match.port || match.port->transport != RDMAMAP_TRANSPORT_IWARP ||
	    stack_find_path(&builder->stack, local->link, match.port) ||
	    config_excludes_port(builder->config, match.device->name, match.port->number) ||
	    (has_rival(builder, local->address) &&
	     !stack_leaves_namespace(&builder->stack, local->link)))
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
	if (local->address->probe != HOST_PROBE_REFUSED || !has_rival(builder, local->address))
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

/* True if an address's row already covers the port, or covers its GID @entry if that is given. */
static bool is_covered(const struct builder *builder, size_t address_rows,
		       const struct match *match, const struct host_gid *entry)
{
	for (size_t i = 0; i < address_rows; i++) {
		const struct rdmamap_answer *answer = &builder->rows.items[i].answer;

		if (answer->ibdev_index == match->device->index &&
		    answer->port == match->port->number &&
		    (!entry || answer->gid_index == entry->index) &&
		    (answer_is_active(answer) || !host_port_works_without_address(match->port)))
			return true;
	}
	return false;
}

static bool has_address_in(const struct builder *builder, size_t address_rows,
			   const struct match *match, int32_t pkey_index)
{
	for (size_t i = 0; i < address_rows; i++) {
		const struct rdmamap_answer *answer = &builder->rows.items[i].answer;

		if (answer->ibdev_index == match->device->index &&
		    answer->port == match->port->number && answer->pkey_index == pkey_index &&
		    answer_is_active(answer))
			return true;
	}
	return false;
}

/* Verbs can use a partition that has no IPoIB netdev. */
static void add_partitions(struct builder *builder, size_t address_rows,
			   const struct host_device *device, const struct host_port *port)
{
	const struct match match = { .device = device,
				     .port = port,
				     .gid = ARRAY_FIRST(port->gids) };

	ARRAY_FOR_EACH(entry, port->pkeys) {
		if (host_find_pkey(port, entry->pkey) != entry ||
		    has_address_in(builder, address_rows, &match, entry->index))
			continue;

		struct rdmamap_answer *answer = row_add(builder, SNAPSHOT_ROW_PARTITION, &match);

		answer->pkey = entry->pkey;
		answer->pkey_index = entry->index;
	}
}

static void add_port(struct builder *builder, size_t address_rows, const struct host_device *device,
		     const struct host_port *port)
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
	if (!is_covered(builder, address_rows, &match, NULL))
		add_addressless(builder, SNAPSHOT_ROW_PORT, &match);
	if (port->transport == RDMAMAP_TRANSPORT_IB)
		add_partitions(builder, address_rows, device, port);
	for (size_t i = 0; !roce && i < port->gids.count; i++) {
		match.gid = &port->gids.items[i];
		if (!is_covered(builder, address_rows, &match, match.gid))
			add_addressless(builder, SNAPSHOT_ROW_GID, &match);
	}
}

static int add_rows(struct builder *builder)
{
	const struct host *host = builder->host;
	bool *has_address = calloc(host->links.count + 1, sizeof(*has_address));

	if (!has_address)
		return -ENOMEM;
	roce_index_gids(builder);
	ARRAY_FOR_EACH(address, host->addresses) {
		const struct match local = { .address = address,
					     .link = host_find_link(host, address->ifindex) };

		if (!local.link)
			continue;
		has_address[local.link - host->links.items] = true;
		add_address(builder, &local);
	}

	const size_t address_rows = builder->rows.count;

	for (size_t i = 0; i < host->links.count; i++)
		if (!has_address[i])
			add_bare_netdev(builder, &host->links.items[i]);
	ARRAY_FOR_EACH(device, host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			add_port(builder, address_rows, device, port);
	roce_add_spare_gids(builder);
	free(has_address);
	return builder->failed ? -ENOMEM : 0;
}

/*
 * Writes the host's recording. It includes the [rails] section, for readers that cannot see the
 * configuration.
 */
static void write_host(const struct builder *builder, struct buffer *recording)
{
	struct host *declared = malloc(sizeof(*declared));

	if (!declared) {
		recording->failed = true;
		return;
	}
	*declared = *builder->host;
	host_declare_rails(declared, builder->config);
	recording_write(declared, recording, false);
	free(declared);
}

static int write_rows(struct snapshot *snapshot, const struct builder *builder, uint32_t flags)
{
	const uint32_t count = (uint32_t)builder->rows.count;
	struct rank_key *keys = calloc(count + 1, sizeof(*keys));

	if (!keys)
		return -ENOMEM;
	for (uint32_t i = 0; i < count; i++)
		keys[i] = rank_key_of(&builder->rows.items[i].answer, &builder->matches.items[i],
				      builder->config->prefer_roce_v1, i);

	uint32_t *order = rank_sort(keys, count);

	for (uint32_t i = 0; i < count; i++)
		keys[i].by[RANK_ALIAS] = 0;

	uint32_t *address_order = rank_sort(keys, count);
	struct buffer recording = { 0 };
	const struct snapshot_contents contents = { builder->rows.items, count, order,
						    address_order, &recording };
	int err = -ENOMEM;

	free(keys);
	if (flags & MAP_WITH_HOST)
		write_host(builder, &recording);
	if (order && address_order && !recording.failed)
		err = snapshot_write(snapshot, &contents);
	buffer_free(&recording);
	free(address_order);
	free(order);
	return err;
}

int map_build(struct snapshot *snapshot, const struct host *host, const struct config *config,
	      uint32_t flags, struct error *error)
{
	struct builder builder = { .host = host, .config = config };
	int err = stack_build(&builder.stack, host, config);

	builder.shared = host_find_shared_addresses(host);
	if (!err && !builder.shared)
		err = -ENOMEM;
	if (!err)
		err = add_rows(&builder);
	if (!err)
		err = write_rows(snapshot, &builder, flags);
	stack_free(&builder.stack);
	free(builder.shared);
	free(builder.gids.items);
	free(builder.rows.items);
	free(builder.matches.items);
	if (err)
		return error_wrap(error, err, "cannot build the map");
	snapshot->header->flags = (flags & MAP_REPLAY ? SNAPSHOT_REPLAY : 0) |
				  (host->synthetic ? SNAPSHOT_SYNTHETIC : 0) |
				  (config->prefer_roce_v1 ? SNAPSHOT_PREFER_ROCE_V1 : 0);
	snapshot_seal(snapshot);
	return 0;
}
