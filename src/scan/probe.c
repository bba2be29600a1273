/* SPDX-License-Identifier: BSD-2-Clause */
/* Trial binds: which port rdma_cm takes for an address. */
#include <stdlib.h>

#include "kernel/ucma.h"
#include "scan/parts.h"
#include "util/fd.h"

static int probe_address(int channel, struct host_address *address)
{
	struct sockaddr_storage local;
	struct ucma_ends ends;
	const socklen_t length = ip_to_sockaddr(&address->address, address->ifindex, 0, &local);
	const int err = ucma_try_bind(channel, &local, length, &ends);

	if (err == -ENODEV)
		address->probe = HOST_PROBE_REFUSED;
	if (!err && ends.ibdev_index >= 0) {
		address->probe = HOST_PROBE_BOUND;
		address->probe_device = ends.ibdev_index;
		address->probe_port = ends.port;
	}
	return err;
}

struct doubts {
	bool iwarp;  /* which netdevs such a port serves differs between kernels */
	bool hidden; /* some stacking leaves the namespace */
};

static struct doubts find_doubts(const struct host *host)
{
	struct doubts doubts = { 0 };

	ARRAY_FOR_EACH(device, host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			doubts.iwarp |= port->transport == RDMAMAP_TRANSPORT_IWARP;
	ARRAY_FOR_EACH(link, host->links)
		doubts.hidden |= link->parent_foreign && host_link_is_on_parent(link);
	return doubts;
}

/* Of several netdevs with one address, rdma_cm takes one, by an order that no dump shows. */
static bool needs_probe(const struct host *host, const struct host_address *address, bool shared,
			struct doubts doubts)
{
	if (address->tentative || ip_is_loopback(&address->address))
		return false;
	if (doubts.iwarp || (shared && !ip_is_link_local(&address->address)))
		return true;

	const struct host_link *link =
		doubts.hidden ? host_find_link(host, address->ifindex) : NULL;

	return link && (host_link_is_on_parent(link) || host_link_has_members(link));
}

static int probe_doubtful(struct host *host, const bool *shared)
{
	const struct doubts doubts = find_doubts(host);
	int fd = -1;
	int err = 0;

	for (size_t i = 0; i < host->addresses.count && !scan_out_of_resources(err); i++) {
		if (!needs_probe(host, &host->addresses.items[i], shared[i], doubts))
			continue;
		fd = fd < 0 ? ucma_open() : fd;
		if (fd < 0)
			return fd;
		err = probe_address(fd, &host->addresses.items[i]);
	}
	fd_close(fd);
	return err;
}

int scan_probe(struct host *host)
{
	ARRAY_FOR_EACH(address, host->addresses) {
		address->probe = HOST_PROBE_NONE;
		address->probe_device = address->probe_port = -1;
	}
	if (!host->devices.count)
		return 0;

	bool *shared = host_find_shared_addresses(host);
	const int err = shared ? probe_doubtful(host, shared) : -ENOMEM;

	free(shared);
	return scan_out_of_resources(err) ? err : 0;
}
