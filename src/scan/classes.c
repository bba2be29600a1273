/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads what decides a RoCE port's traffic class: the defaults of its driver and of rdma_cm, and
 * the quality of service of its lowest netdevs. No other netdev is asked.
 */
#include "scan/classes.h"

#include <dirent.h>
#include <sys/param.h>
#include <unistd.h>

#include "kernel/dcb.h"
#include "map/stack.h"
#include "scan/parts.h"

static bool has_classes(const struct host_port *port)
{
	return port->transport == RDMAMAP_TRANSPORT_ROCE && !host_port_lacks_roce(port);
}

bool scan_port_class(const char *device, struct host_port *port)
{
	if (!has_classes(port))
		return false;

	const struct host_port old = *port;
	const int32_t tos = sysfs_number(SYSFS_CM_PORT "default_roce_tos", device, port->number);

	/* A container has no configfs, and keeps the value that the host's daemon gave it. */
	if (tos >= 0 || (old.cm_tos >= 0 && access(SYSFS_CM, F_OK) == 0))
		port->cm_tos = tos <= UINT8_MAX ? tos : -1;

	const int32_t forced = sysfs_forced_class(device, port->number);

	port->traffic_class = MAX(forced, -1);
	port->can_force_class = forced != SYSFS_CANNOT_FORCE;
	return port->cm_tos != old.cm_tos || port->traffic_class != old.traffic_class;
}

static char map_character(uint8_t priorities)
{
	if (!priorities)
		return QOS_NO_ENTRY;
	return priorities & (priorities - 1) ? QOS_SEVERAL
					     : (char)('0' + __builtin_ctz(priorities));
}

/*
 * Global pause is read only where PFC can be. Elsewhere, as on a VF, the netdev does not manage its
 * port, and bnxt reports pause as off whatever the port does.
 */
static void read_qos(struct rtnl *rtnl, struct host_link *link)
{
	struct dcb_tables tables;
	const int err = dcb_read(rtnl, link->name, &tables);

	link->qos_reading = err == -EOPNOTSUPP ? HOST_QOS_ABSENT : HOST_QOS_READ;
	link->qos = (struct host_qos){ .pfc = tables.pfc,
				       .pause = tables.pfc < 0 ? -1
							       : dcb_global_pause(rtnl, link->name),
				       .roce_v1 = tables.roce_v1,
				       .roce_v2 = tables.roce_v2,
				       .by_firmware = tables.by_firmware };
	for (size_t i = 0; i < QOS_DSCPS; i++)
		link->qos.dscp[i] = map_character(tables.dscp[i]);
	if (strspn(link->qos.dscp, (const char[]){ QOS_NO_ENTRY, 0 }) == QOS_DSCPS)
		memset(link->qos.dscp, 0, sizeof(link->qos.dscp));
}

/* The kernel may name one member of a hardware bond as the port's netdev, so the bond is marked. */
static void mark_lowest(const struct host *host, const struct host_link *link, bool *marks)
{
	if (!link)
		return;
	link = stack_lowest(host, link);

	const struct host_link *bond = host_bond_above(host, link);

	marks[(bond ? bond : link) - host->links.items] = true;
}

/* Returns a flag for each link: true if a RoCE port sends through it. NULL means no memory. */
static bool *find_lowest(const struct host *host)
{
	bool *marks = calloc(host->links.count + 1, sizeof(*marks));

	if (!marks)
		return NULL;
	ARRAY_FOR_EACH(device, host->devices) {
		ARRAY_FOR_EACH(port, device->ports) {
			if (!has_classes(port))
				continue;
			mark_lowest(host, host_find_link(host, port->ifindex), marks);
			if (!port->ifindex && port->gids.count)
				mark_lowest(host, host_find_link_of_gid(host, port->gids.items),
					    marks);
		}
	}
	ARRAY_FOR_EACH(link, host->links) {
		const struct host_link *bond = host_bond_above(host, link);

		if (bond && marks[bond - host->links.items])
			marks[link - host->links.items] = true;
	}
	return marks;
}

int scan_qos(struct scanner *scanner, struct host *host)
{
	bool *lowest = find_lowest(host);
	struct rtnl rtnl = { .fd = -1 };
	int err = lowest ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < host->links.count; i++) {
		struct host_link *link = &host->links.items[i];

		if (!lowest[i]) {
			link->qos = QOS_UNKNOWN;
			link->qos_reading = HOST_QOS_UNREAD;
		} else if (link->qos_reading == HOST_QOS_UNREAD || scanner->stale_qos) {
			err = rtnl.fd < 0 ? rtnl_open(&rtnl) : 0;
			if (!err)
				read_qos(&rtnl, link);
		}
	}
	scanner->stale_qos &= err != 0;
	rtnl_close(&rtnl);
	free(lowest);
	return err;
}

/*
 * The kernel announces each change of the tables that the host manages, so those are not read
 * again. It does not announce global pause, what firmware negotiates, or that firmware takes over.
 */
static bool poll_qos(struct rtnl *rtnl, struct host_link *link)
{
	const struct host_qos old = link->qos;
	bool by_firmware = false;

	if (old.pfc < 0 || old.by_firmware || dcb_read_mode(rtnl, link->name, &by_firmware) ||
	    by_firmware)
		read_qos(rtnl, link);
	else
		link->qos.pause = dcb_global_pause(rtnl, link->name);
	return !host_qos_equal(&link->qos, &old);
}

static bool poll_device(struct host_device *device)
{
	bool changed = false;

	ARRAY_FOR_EACH(port, device->ports)
		changed |= scan_port_class(device->name, port);
	return changed;
}

bool scan_poll_classes(struct host *host)
{
	bool changed = false;

	ARRAY_FOR_EACH(device, host->devices)
		changed |= poll_device(device);
	return changed;
}

static bool is_listed(struct dirent *const *entries, int count, const char *name)
{
	for (int i = 0; i < count; i++)
		if (strcmp(entries[i]->d_name, name) == 0)
			return true;
	return false;
}

static bool had_class_files(const struct host_device *device)
{
	ARRAY_FOR_EACH(port, device->ports)
		if (port->can_force_class || port->cm_tos >= 0)
			return true;
	return false;
}

bool scan_poll_class_files(struct host *host, uint32_t turn)
{
	struct dirent **entries = NULL;
	const int count = host->devices.count ? scandir(SYSFS_CM, &entries, NULL, NULL) : 0;
	bool changed = false;

	for (size_t i = 0; i < host->devices.count; i++) {
		struct host_device *device = &host->devices.items[i];

		if (i == turn % host->devices.count || had_class_files(device) ||
		    is_listed(entries, count, device->name))
			changed |= poll_device(device);
	}
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
	return changed;
}

/* A host that came from a daemon does not tell which netdevs were read, except by their values. */
bool scan_poll_qos(struct host *host)
{
	struct rtnl rtnl = { .fd = -1 };
	bool changed = false;

	ARRAY_FOR_EACH(link, host->links)
		if ((link->qos_reading == HOST_QOS_READ || link->qos.pfc >= 0) &&
		    (rtnl.fd >= 0 || rtnl_open(&rtnl) == 0))
			changed |= poll_qos(&rtnl, link);
	rtnl_close(&rtnl);
	return changed;
}
