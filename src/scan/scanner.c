/* SPDX-License-Identifier: BSD-2-Clause */
/* Tracks which parts of the host are stale, and which devices a change of a netdev can affect. */
#include "scan/scanner.h"

#define LOOPBACK 1
#define ETHERNET_BYTES 6
#define GUID_BYTES 8

bool ifindex_set_has(const struct ifindex_set *set, int32_t ifindex)
{
	for (uint32_t i = 0; !set->all && i < set->count; i++)
		if (set->items[i] == ifindex)
			return true;
	return set->all;
}

void ifindex_set_add(struct ifindex_set *set, int32_t ifindex)
{
	if (ifindex <= 0 || ifindex_set_has(set, ifindex))
		return;
	if (set->count < SCAN_MAX_NETDEVS)
		set->items[set->count++] = ifindex;
	else
		set->all = true;
}

static bool is_polled(const struct scan_device *device)
{
	return (!device->verbs || device->failed) && !device->excluded;
}

static bool has_infiniband(const struct host_device *device)
{
	ARRAY_FOR_EACH(port, device->ports)
		if (port->transport == RDMAMAP_TRANSPORT_IB)
			return true;
	return false;
}

static bool is_one_of(const struct scan_device *state, const struct host_device *device,
		      enum scan_devices which)
{
	switch (which) {
	case SCAN_DEVICES_POLLED:
		return is_polled(state);
	case SCAN_DEVICES_UNSETTLED:
		return state->unsettled;
	case SCAN_DEVICES_SILENT:
		return !state->verbs || has_infiniband(device);
	default:
		return true;
	}
}

bool scanner_mark_devices(struct scanner *scanner, const struct host *host, enum scan_devices which)
{
	bool any = false;

	for (size_t i = 0; i < scanner->devices.count; i++) {
		struct scan_device *state = &scanner->devices.items[i];

		if (!is_one_of(state, &host->devices.items[i], which))
			continue;
		any = state->stale = true;
		state->stale_pkeys |=
			which == SCAN_DEVICES_SILENT && !state->verbs && !state->excluded;
	}
	return any;
}

bool scanner_is_polling(const struct scanner *scanner)
{
	ARRAY_FOR_EACH(device, scanner->devices)
		if (is_polled(device))
			return true;
	return false;
}

bool scanner_is_near_port(const struct scanner *scanner, int32_t ifindex)
{
	return ARRAY_FIND_NUMBER(scanner->near_ports, ifindex) != NULL;
}

void scanner_settle(struct scanner *scanner)
{
	ARRAY_FOR_EACH(device, scanner->devices)
		device->unsettled = false;
}

/* Links that are stacked on each other form a group. Returns the position of its representative. */
static size_t group_of(size_t *groups, size_t position)
{
	while (groups[position] != position)
		position = groups[position] = groups[groups[position]];
	return position;
}

static void unite(size_t *groups, const struct host *host, size_t position,
		  const struct host_link *other)
{
	if (!other || host_link_is(other, "vrf"))
		return;

	const size_t group = group_of(groups, (size_t)(other - host->links.items));

	groups[group_of(groups, position)] = group;
}

/* Extends @marks, one for each link, to whole groups. Frees it and returns NULL on failure. */
static bool *spread(const struct host *host, bool *marks)
{
	size_t *groups = calloc(host->links.count + 1, sizeof(*groups));

	if (!groups) {
		free(marks);
		return NULL;
	}
	for (size_t i = 0; i < host->links.count; i++)
		groups[i] = i;
	for (size_t i = 0; i < host->links.count; i++) {
		const struct host_link *link = &host->links.items[i];

		if (!host_link_is_on_foreign_parent(link))
			unite(groups, host, i, host_find_link(host, link->parent));
		unite(groups, host, i, host_find_link(host, link->master));
	}
	for (size_t i = 0; i < host->links.count; i++)
		marks[group_of(groups, i)] |= marks[i];
	for (size_t i = 0; i < host->links.count; i++)
		marks[i] = marks[group_of(groups, i)];
	free(groups);
	return marks;
}

/* True if @link can be the port's own netdev, or stand for it in this namespace. */
static bool can_be_on_port(const struct host_link *link, const struct host_port *port)
{
	const struct host_gid *first = ARRAY_FIRST(port->gids);

	if (link->ifindex == port->ifindex)
		return true;
	/* The GID's prefix may have changed since the table was read. */
	if (port->transport == RDMAMAP_TRANSPORT_IB)
		return (!first || memcmp(link->mac.bytes + MAC_MAX_BYTES - GUID_BYTES,
					 first->gid + GID_BYTES - GUID_BYTES, GUID_BYTES) == 0) &&
		       host_link_is_ipoib(link);
	if (port->transport == RDMAMAP_TRANSPORT_OTHER || link->ifindex == LOOPBACK)
		return false;
	/* Linux 6.1 takes any netdev with the port's MAC. */
	if (port->transport == RDMAMAP_TRANSPORT_IWARP && first &&
	    link->mac.length == ETHERNET_BYTES &&
	    memcmp(link->mac.bytes, first->gid, ETHERNET_BYTES) == 0)
		return true;
	return !port->ifindex && (!link->kind[0] || host_link_is_on_foreign_parent(link));
}

static bool can_be_on_device(const struct host_link *link, const struct host_device *device)
{
	ARRAY_FOR_EACH(port, device->ports)
		if (can_be_on_port(link, port))
			return true;
	return false;
}

/* Only one link can be on a RoCE port whose netdev the kernel names, so that needs no search. */
static void mark_links_on_port(const struct host *host, const struct host_port *port, bool *marks)
{
	const struct host_link *named = host_find_link(host, port->ifindex);

	if (named && port->transport == RDMAMAP_TRANSPORT_ROCE)
		marks[named - host->links.items] = true;
	else
		for (size_t i = 0; i < host->links.count; i++)
			marks[i] = marks[i] || can_be_on_port(&host->links.items[i], port);
}

bool *reach_find_links(const struct host *host, int32_t transport)
{
	bool *marks = calloc(host->links.count + 1, sizeof(*marks));

	if (!marks || !host->devices.count)
		return marks;
	ARRAY_FOR_EACH(device, host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			if (!transport || port->transport == transport)
				mark_links_on_port(host, port, marks);
	marks = spread(host, marks);
	/* Mark the VRF above a marked link. A VRF joins no group, as its members are unrelated. */
	for (size_t i = 0; marks && i < host->links.count; i++) {
		const struct host_link *master = host_find_link(host, host->links.items[i].master);

		if (master)
			marks[master - host->links.items] |= marks[i];
	}
	return marks ? spread(host, marks) : NULL;
}

/*
 * True if a GID entry of @device names a marked link. The kernel also gives entries to links
 * outside the port's group, such as a VRF, and sends no event when it renames them.
 */
static bool names_marked_link(const struct host *host, const struct host_device *device,
			      const bool *marks)
{
	ARRAY_FOR_EACH(port, device->ports) {
		ARRAY_FOR_EACH(entry, port->gids) {
			const struct host_link *link = host_find_link_of_gid(host, entry);

			if (link && marks[link - host->links.items])
				return true;
		}
	}
	return false;
}

static void mark_device(struct scanner *scanner, struct scan_device *state)
{
	state->stale = true;
	if (!state->verbs)
		scanner->unsettled = state->unsettled = true;
}

int reach_mark_devices(struct scanner *scanner, const struct host *host,
		       const struct ifindex_set *netdevs)
{
	if (!host->devices.count || (!netdevs->count && !netdevs->all))
		return 0;

	bool *marks = calloc(host->links.count + 1, sizeof(*marks));

	for (size_t i = 0; marks && i < host->links.count; i++)
		marks[i] = ifindex_set_has(netdevs, host->links.items[i].ifindex);
	marks = marks ? spread(host, marks) : NULL;
	if (!marks)
		return -ENOMEM;
	for (size_t i = 0; i < host->links.count; i++)
		for (size_t d = 0; marks[i] && d < host->devices.count; d++)
			if (can_be_on_device(&host->links.items[i], &host->devices.items[d]))
				mark_device(scanner, &scanner->devices.items[d]);
	for (size_t d = 0; d < host->devices.count; d++)
		if (names_marked_link(host, &host->devices.items[d], marks))
			mark_device(scanner, &scanner->devices.items[d]);
	free(marks);
	return 0;
}

int reach_list_near_ports(struct scanner *scanner, const struct host *host)
{
	bool *marks = reach_find_links(host, 0);
	int err = marks ? 0 : -ENOMEM;

	scanner->near_ports.count = 0;
	for (size_t i = 0; !err && i < host->links.count; i++)
		err = marks[i] ? ARRAY_APPEND(scanner->near_ports, host->links.items[i].ifindex)
			       : 0;
	free(marks);
	return err;
}
