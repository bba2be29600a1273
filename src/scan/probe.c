/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Binds an rdma_cm id to an address, and destroys it. This speaks to the kernel directly, because
 * librdmacm would open every device and keep it open.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>
#include <stdlib.h>
#include <unistd.h>

#include "scan/parts.h"

static int command(int fd, uint32_t number, const void *body, size_t size, size_t response_size)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		uint8_t body[sizeof(struct rdma_ucm_bind)];
	} message = { .header = { number, (uint16_t)size, (uint16_t)response_size } };

	memcpy(message.body, body, size);
	return write(fd, &message, sizeof(message.header) + size) < 0 ? negative_errno() : 0;
}

static int bind_and_query(int fd, uint32_t id, struct host_address *address)
{
	struct rdma_ucm_query_route_resp route = { .ibdev_index = UINT32_MAX };
	const struct rdma_ucm_query query = { .response = (uintptr_t)&route, .id = id };
	struct rdma_ucm_bind bind = { .id = id };
	struct sockaddr_storage storage;

	bind.addr_size = (uint16_t)ip_to_sockaddr(&address->address, address->ifindex, 0, &storage);
	memcpy(&bind.addr, &storage, bind.addr_size);

	int err = command(fd, RDMA_USER_CM_CMD_BIND, &bind, sizeof(bind), 0);

	if (err == -ENODEV)
		address->probe = HOST_PROBE_REFUSED;
	if (!err)
		err = command(fd, RDMA_USER_CM_CMD_QUERY_ROUTE, &query, sizeof(query),
			      sizeof(route));
	if (!err && route.port_num && route.ibdev_index <= INT32_MAX) {
		address->probe = HOST_PROBE_BOUND;
		address->probe_device = (int32_t)route.ibdev_index;
		address->probe_port = route.port_num;
	}
	return err;
}

static int probe_address(int fd, struct host_address *address)
{
	struct rdma_ucm_create_id_resp created = { 0 };
	struct rdma_ucm_destroy_id_resp destroyed;
	const struct rdma_ucm_create_id create = { .response = (uintptr_t)&created,
						   .ps = RDMA_PS_TCP };
	int err = command(fd, RDMA_USER_CM_CMD_CREATE_ID, &create, sizeof(create), sizeof(created));

	if (err)
		return err;

	const struct rdma_ucm_destroy_id destroy = { .response = (uintptr_t)&destroyed,
						     .id = created.id };

	err = bind_and_query(fd, created.id, address);
	command(fd, RDMA_USER_CM_CMD_DESTROY_ID, &destroy, sizeof(destroy), sizeof(destroyed));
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
		fd = fd < 0 ? open("/dev/infiniband/rdma_cm", O_RDWR | O_CLOEXEC) : fd;
		if (fd < 0)
			return negative_errno();
		err = probe_address(fd, &host->addresses.items[i]);
	}
	if (fd >= 0)
		close(fd);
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
