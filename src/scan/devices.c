/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the RDMA devices: the list and the ports from netlink, the rest from verbs and sysfs. */
#include <infiniband/verbs.h>
#include <stdio.h>

#include "kernel/nldev.h"
#include "scan/parts.h"
#include "scan/verbs.h"
#include "util/text.h"

#define TRIES 4

/*
 * Reads each port's own link layer. The device's protocol attribute describes only its first port,
 * and mlx4 can mix transports.
 */
static int read_transport(const char *device, int32_t node_type, struct host_port *port)
{
	char layer[16];

	port->transport =
		node_type == IBV_NODE_RNIC ? RDMAMAP_TRANSPORT_IWARP : RDMAMAP_TRANSPORT_OTHER;
	if (node_type != IBV_NODE_CA && node_type != IBV_NODE_SWITCH)
		return 0;

	const int err = sysfs_read(layer, sizeof(layer), SYSFS_DEVICES "/%s/ports/%d/link_layer",
				   device, port->number);

	if (strcmp(layer, "Ethernet") == 0)
		port->transport = RDMAMAP_TRANSPORT_ROCE;
	else if (strcmp(layer, "InfiniBand") == 0)
		port->transport = RDMAMAP_TRANSPORT_IB;
	return err;
}

static int read_ports(struct scanner *scanner, const struct scan_device *state,
		      struct host_device *device)
{
	nldev_port_list listed = { 0 };
	int err = nldev_list_ports(&scanner->rdma, device->index, &listed);

	host_free_ports(device);
	for (size_t i = 0; !err && i < listed.count; i++) {
		const struct nldev_port *from = &listed.items[i];
		const bool named = from->state >= RDMAMAP_PORT_DOWN &&
				   from->state <= RDMAMAP_PORT_ACTIVE_DEFER;
		struct host_port port = { .number = from->number,
					  .state = named ? from->state : RDMAMAP_PORT_DOWN,
					  .ifindex = from->ifindex,
					  .phys_state = *host_phys_state_name(from->phys_state)
								? from->phys_state
								: -1,
					  .rate_mbps = -1,
					  .lid = from->lid,
					  .sm_lid = from->sm_lid,
					  .active_mtu = -1,
					  .max_mtu = -1,
					  .gid_table_size = -1,
					  .cm_gid_type = RDMAMAP_GID_NONE,
					  .cm_tos = -1,
					  .traffic_class = -1 };

		err = read_transport(device->name, state->node_type, &port);
		if (!err)
			err = ARRAY_APPEND(device->ports, port);
	}
	free(listed.items);
	return !err && !device->ports.count ? -EIO : err;
}

/*
 * True if the device is not to be opened: it is for management only, or the configuration excludes
 * it, or each of its ports is excluded or depends on an excluded netdev.
 */
static bool is_excluded(const struct config *config, const struct host *host,
			const struct host_device *device, bool has_ports)
{
	if (device->management_only || config_excludes_device(config, device->name))
		return true;
	ARRAY_FOR_EACH(port, device->ports) {
		const struct host_link *link = host_find_link(host, port->ifindex);

		if (config_excludes_port(config, device->name, port->number))
			continue;
		if (!link || link->master || host_port_works_without_address(port) ||
		    !config_excludes_netdev(config, link->name))
			return false;
	}
	return has_ports;
}

/*
 * Reads what verbs provides. If the device cannot be opened, sysfs is used instead. ENOMEM is not a
 * failure of the scan here, because it means that the card has no contexts left.
 */
static int read_by_verbs(struct scanner *scanner, struct scan_device *state,
			 struct host_device *device)
{
	const bool was_open = state->verbs != NULL;
	int refusal = scan_verbs_open(scanner, state);
	const bool hold = scan_verbs_can_hold(scanner);
	/* Changes before the device was opened sent no event, so its ports are read again. */
	const bool missed_events = !refusal && hold && !was_open;
	const int err = missed_events ? read_ports(scanner, state, device) : 0;

	if (!refusal && !err)
		refusal = scan_verbs_read(state->verbs, device);
	if (refusal || !hold)
		scan_verbs_close(state);
	TEXT_COPY(device->open_error, scan_verbs_open_error(refusal));
	state->stale_pkeys |= missed_events && !refusal;
	return scan_out_of_resources(refusal) && refusal != -ENOMEM ? refusal : err;
}

/* Reuses the old P_Keys where it can, because on mlx5 each entry costs a firmware command. */
static int read_pkeys(const struct scan_device *state, const char *device, struct host_port *port,
		      const struct host_port *old)
{
	const bool unheard = !state->verbs && !state->excluded;

	if (port->transport == RDMAMAP_TRANSPORT_IWARP)
		return 0;
	if (state->stale_pkeys || !old ||
	    (unheard && (old->state != port->state || old->lid != port->lid)))
		return sysfs_read_pkeys(device, port);
	ARRAY_FOR_EACH(entry, old->pkeys)
		if (ARRAY_APPEND(port->pkeys, *entry))
			return -ENOMEM;
	return 0;
}

static int read_device(struct scanner *scanner, const struct host *host, struct scan_device *state,
		       struct host_device *device, const struct host_device *old)
{
	char type[16];
	int err = read_ports(scanner, state, device);

	state->excluded = is_excluded(scanner->config, host, device, !err);
	if (state->excluded)
		scan_verbs_close(state);
	else if (!err)
		err = read_by_verbs(scanner, state, device);
	ARRAY_FOR_EACH(port, device->ports) {
		if (!err)
			err = sysfs_read_rate(device->name, port,
					      host_find_link(host, port->ifindex));
		if (!err)
			err = sysfs_read_gids(device->name, port);
		if (!err)
			scan_port_class(device->name, port);
		if (!err && !device->management_only)
			err = read_pkeys(state, device->name, port,
					 host_find_port(old, port->number));
	}
	if (!state->known)
		sysfs_read_place(device);
	/*
	 * Check that the device still has this name. After a rename, its tables seem to end early.
	 */
	return err ? err
		   : sysfs_read(type, sizeof(type), SYSFS_DEVICES "/%s/node_type", device->name);
}

/* Drops a partial reading in favour of the previous one, if there is one. The ports go down. */
static void note_failure(struct host_device *device, const struct host_device *old, int err)
{
	TEXT_COPY(device->open_error, strerror(-err));
	if (old->ports.count)
		host_free_ports(device);
	ARRAY_FOR_EACH(port, device->ports) {
		port->state = RDMAMAP_PORT_DOWN;
		port->gid_table_size = -1;
	}
}

/* Keeps the ports that could not be read this time, as down. Returns true if there was any. */
static bool keep_lost_ports(struct host_device *device, struct host_device *old)
{
	const size_t count = device->ports.count;

	for (size_t i = count; i < old->ports.count; i++) {
		old->ports.items[i].state = RDMAMAP_PORT_DOWN;
		if (ARRAY_APPEND(device->ports, old->ports.items[i]) == 0)
			old->ports.items[i] = (struct host_port){ 0 };
	}
	return count < old->ports.count;
}

/*
 * Marks as stale the addresses of the netdevs in the device's GID tables. A tentative IPv6 address
 * gets its GID with no rtnetlink event, and the result of a trial bind depends on the GID entry.
 */
static void mark_addresses(struct scanner *scanner, const struct host *host,
			   const struct host_device *device)
{
	ARRAY_FOR_EACH(port, device->ports) {
		ARRAY_FOR_EACH(entry, port->gids) {
			const struct host_link *link = host_find_link_of_gid(host, entry);

			if (link)
				ifindex_set_add(&scanner->stale_addresses, link->ifindex);
		}
	}
}

/* rdma_cm may identify an iWARP port by its MAC, which is its first GID. */
static bool has_new_mac(const struct host_device *device, const struct host_device *old)
{
	ARRAY_FOR_EACH(port, device->ports) {
		const struct host_port *before = host_find_port(old, port->number);
		const struct host_gid *was = before ? ARRAY_FIRST(before->gids) : NULL;
		const struct host_gid *is = ARRAY_FIRST(port->gids);

		if (port->transport == RDMAMAP_TRANSPORT_IWARP && is &&
		    (!was || memcmp(was->gid, is->gid, GID_BYTES) != 0))
			return true;
	}
	return false;
}

/*
 * Reads one device again. Fails only if this process lacks memory or descriptors. Any other error
 * is recorded in the device.
 */
static int refresh_device(struct scanner *scanner, const struct host *host,
			  struct scan_device *state, struct host_device *device)
{
	struct host_device old = *device;

	memset(&device->ports, 0, sizeof(device->ports));
	device->max_qp_rd_atom = device->max_qp_init_rd_atom = device->max_res_rd_atom = -1;
	device->open_error[0] = '\0';
	scanner->device_reads++;

	const int err = read_device(scanner, host, state, device, &old);

	if (scan_out_of_resources(err)) {
		host_free_ports(device);
		*device = old;
		return err;
	}
	if (err)
		note_failure(device, &old, err);
	mark_addresses(scanner, host, &old);
	mark_addresses(scanner, host, device);
	scanner->stale_probes |= has_new_mac(device, &old);

	const bool failed = keep_lost_ports(device, &old) || err;

	scanner->stale_device_list |=
		(failed && !state->failed) ||
		(device->open_error[0] && strcmp(device->open_error, old.open_error) != 0);
	if (!state->known && !state->verbs && !state->failed)
		scanner->unsettled = state->unsettled = true;
	state->failed = failed;
	state->known |= !err;
	state->stale = false;
	state->stale_pkeys &= failed;
	host_free_ports(&old);
	return 0;
}

static void remove_unlisted(struct scanner *scanner, struct host *host, const nldev_list *list)
{
	for (size_t i = host->devices.count; i-- > 0;) {
		if (ARRAY_FIND_NUMBER(*list, host->devices.items[i].index))
			continue;
		scan_verbs_close(&scanner->devices.items[i]);
		host_free_ports(&host->devices.items[i]);
		ARRAY_REMOVE(scanner->devices, i);
		ARRAY_REMOVE(host->devices, i);
		scanner->stale_probes = true;
	}
}

static int add_device(struct scanner *scanner, struct host *host, const struct nldev_device *listed)
{
	const uint64_t guid = listed->node_guid;

	if (ARRAY_APPEND(scanner->devices, { .index = listed->index,
					     .node_type = listed->node_type,
					     .stale_pkeys = true }))
		return -ENOMEM;

	struct host_device *device = ARRAY_ADD(host->devices);

	if (!device) {
		scanner->devices.count--;
		return -ENOMEM;
	}
	device->index = listed->index;
	device->management_only = listed->management_only;
	device->pcie_speed = device->pcie_width = -1;
	device->pcie_max_speed = device->pcie_max_width = -1;
	snprintf(device->node_guid, sizeof(device->node_guid), "%04x:%04x:%04x:%04x",
		 (uint16_t)(guid >> 48), (uint16_t)(guid >> 32), (uint16_t)(guid >> 16),
		 (uint16_t)guid);
	scanner->stale_probes = true;
	/* After a reset of the card, its netdev may remain and have other DCB tables. */
	scanner->stale_qos = true;
	/* A device that arrives from another namespace may have a lower index than the others. */
	if (device > host->devices.items && device[-1].index > device->index) {
		ARRAY_SORT_BY_NUMBER(scanner->devices);
		ARRAY_SORT_BY_NUMBER(host->devices);
	}
	return 0;
}

/* Brings the host's devices into line with @list. A new or renamed device becomes stale. */
static int update_list(struct scanner *scanner, struct host *host, const nldev_list *list)
{
	remove_unlisted(scanner, host, list);
	for (size_t i = 0; i < list->count; i++) {
		const struct nldev_device *listed = &list->items[i];
		const int err = host_find_device(host, listed->index)
					? 0
					: add_device(scanner, host, listed);

		if (err)
			return err;

		struct host_device *device = &host->devices.items[i];

		scanner->devices.items[i].stale |= strcmp(device->name, listed->name) != 0;
		TEXT_COPY(device->name, listed->name);
		TEXT_COPY(device->firmware, listed->firmware);
	}
	return 0;
}

static int read_list(struct scanner *scanner, struct host *host)
{
	nldev_list list = { 0 };
	int err = nldev_list_devices(&scanner->rdma, &list, NULL, NULL);

	if (!err)
		err = update_list(scanner, host, &list);
	free(list.items);
	scanner->stale_device_list = err != 0;
	return err;
}

/*
 * A device that fails may have left or been renamed, so refresh_device() can make the list stale.
 */
static int read_stale(struct scanner *scanner, struct host *host)
{
	int err = 0;

	for (size_t i = 0; !err && i < host->devices.count; i++)
		if (scanner->devices.items[i].stale)
			err = refresh_device(scanner, host, &scanner->devices.items[i],
					     &host->devices.items[i]);
	scan_verbs_forget_list(scanner);
	return err;
}

int scan_devices(struct scanner *scanner, struct host *host)
{
	int err = reach_mark_devices(scanner, host, &scanner->stale_addresses);
	int32_t turn = 0;

	while (!err) {
		const int listed = scanner->stale_device_list ? read_list(scanner, host) : 0;

		err = listed && listed != -EAGAIN ? listed : read_stale(scanner, host);
		if (!scanner->stale_device_list)
			break;
		if (!err && ++turn == TRIES)
			err = -EAGAIN;
	}
	/* An open socket would keep ib_core from being unloaded. */
	netlink_close(&scanner->rdma);
	return err;
}
