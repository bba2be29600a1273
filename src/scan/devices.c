/* SPDX-License-Identifier: BSD-2-Clause */
/* RDMA devices and their ports, from RDMA netlink, which knows this namespace's share of them. */
#include <infiniband/verbs.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <unistd.h>

#include "kernel/netlink.h"
#include "scan/parts.h"

struct port_reader {
	struct host_device *device;
	int32_t node_type;
};

typedef ARRAY(int32_t) node_types;

struct device_reader {
	struct host *host;
	node_types types; /* one for each device */
};

static int add_device(struct nlmsghdr *message, void *context)
{
	struct device_reader *reader = context;
	struct nlattr *attributes[RDMA_NLDEV_ATTR_MAX];

	if (nlmsg_parse(message, 0, attributes, RDMA_NLDEV_ATTR_MAX - 1, NULL) < 0)
		return -EPROTO;

	int32_t *type = ARRAY_ADD(reader->types);
	struct host_device *device = type ? ARRAY_ADD(reader->host->devices) : NULL;
	const struct nlattr *guid_attribute = attributes[RDMA_NLDEV_ATTR_NODE_GUID];
	const uint64_t guid = guid_attribute ? nla_get_u64(guid_attribute) : 0;

	if (!device)
		return -ENOMEM;
	*type = netlink_number(attributes[RDMA_NLDEV_ATTR_DEV_NODE_TYPE], IBV_NODE_UNKNOWN);
	device->index = netlink_number(attributes[RDMA_NLDEV_ATTR_DEV_INDEX], 0);
	device->max_qp_rd_atom = device->max_qp_init_rd_atom = device->max_res_rd_atom = -1;
	NETLINK_TEXT(device->name, attributes[RDMA_NLDEV_ATTR_DEV_NAME]);
	NETLINK_TEXT(device->firmware, attributes[RDMA_NLDEV_ATTR_FW_VERSION]);
	snprintf(device->node_guid, sizeof(device->node_guid), "%04x:%04x:%04x:%04x",
		 (uint16_t)(guid >> 48), (uint16_t)(guid >> 32), (uint16_t)(guid >> 16),
		 (uint16_t)guid);
	return 0;
}

/* The device's protocol attribute describes its first port only, and mlx4 can mix them. */
static int read_transport(const struct port_reader *reader, struct host_port *port)
{
	char layer[16];

	port->transport = reader->node_type == IBV_NODE_RNIC ? RDMAMAP_TRANSPORT_IWARP
							     : RDMAMAP_TRANSPORT_OTHER;
	if (reader->node_type != IBV_NODE_CA && reader->node_type != IBV_NODE_SWITCH)
		return 0;

	const int err = sysfs_read(layer, sizeof(layer), SYSFS_DEVICES "/%s/ports/%d/link_layer",
				   reader->device->name, port->number);

	if (strcmp(layer, "Ethernet") == 0)
		port->transport = RDMAMAP_TRANSPORT_ROCE;
	else if (strcmp(layer, "InfiniBand") == 0)
		port->transport = RDMAMAP_TRANSPORT_IB;
	return err;
}

static int add_port(struct nlmsghdr *message, void *context)
{
	const struct port_reader *reader = context;
	struct nlattr *attributes[RDMA_NLDEV_ATTR_MAX];

	if (nlmsg_parse(message, 0, attributes, RDMA_NLDEV_ATTR_MAX - 1, NULL) < 0)
		return -EPROTO;

	struct host_port *port = ARRAY_ADD(reader->device->ports);

	if (!port)
		return -ENOMEM;
	*port = (struct host_port){
		.number = netlink_number(attributes[RDMA_NLDEV_ATTR_PORT_INDEX], 0),
		.state = netlink_number(attributes[RDMA_NLDEV_ATTR_PORT_STATE], 0),
		.ifindex = netlink_number(attributes[RDMA_NLDEV_ATTR_NDEV_INDEX], 0),
		.lid = netlink_number(attributes[RDMA_NLDEV_ATTR_LID], -1),
		.active_mtu = -1,
		.max_mtu = -1,
		.gid_table_size = -1,
	};
	if (port->state < RDMAMAP_PORT_DOWN || port->state > RDMAMAP_PORT_ACTIVE_DEFER)
		port->state = RDMAMAP_PORT_DOWN;
	return read_transport(reader, port);
}

static int read_device(struct scanner *scanner, struct host_device *device, int32_t node_type)
{
	const struct netlink_request request = {
		.type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET),
		.attribute = RDMA_NLDEV_ATTR_DEV_INDEX,
		.value = (uint32_t)device->index,
	};
	struct port_reader reader = { device, node_type };
	int result = netlink_dump(&scanner->rdma, NETLINK_RDMA, &request, add_port, &reader);

	if (result == 0)
		result = verbs_read_device(scanner, device);
	return result < 0 ? result : sysfs_read_device(device, result > 0);
}

/*
 * A device that is arriving, leaving or broken must not cost the others their answers. It stays
 * listed with no ports, and the event of its change brings another scan.
 */
static int read_devices(struct scanner *scanner, const struct device_reader *reader)
{
	for (size_t i = 0; i < reader->types.count; i++) {
		struct host_device *device = &reader->host->devices.items[i];
		const int err = read_device(scanner, device, reader->types.items[i]);

		if (scan_out_of_resources(err))
			return err;
		if (err) {
			host_free_ports(device);
			snprintf(device->open_error, sizeof(device->open_error), "%s",
				 strerror(-err));
		}
	}
	return 0;
}

int scan_devices(struct scanner *scanner, struct host *host)
{
	const struct netlink_request request = { .type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV,
									  RDMA_NLDEV_CMD_GET) };
	struct device_reader reader = { .host = host };
	int err = 0;

	host_free_devices(host);
	/* To open the socket would load ib_core, and to keep it would pin that module. */
	if (access(SYSFS_DEVICES, F_OK) == 0)
		err = netlink_dump(&scanner->rdma, NETLINK_RDMA, &request, add_device, &reader);
	if (!err)
		err = read_devices(scanner, &reader);
	verbs_finish(scanner, host);
	netlink_close(&scanner->rdma);
	free(reader.types.items);
	return err;
}
