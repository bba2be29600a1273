/* SPDX-License-Identifier: BSD-2-Clause */
/* What a port answers when ib_core asks. The flags of each kind are those that mlx5 gives. */
#include "stub.h"

static const struct {
	u32 capabilities;
	u32 gid_table_size;
	u16 pkey_table_size;
} kinds[] = {
	[STUB_IB] = { RDMA_CORE_PORT_IBA_IB, 8, STUB_PKEYS },
	[STUB_ROCE] = { RDMA_CORE_PORT_IBA_ROCE | RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP, 256, 1 },
	[STUB_ROCE_V1] = { RDMA_CORE_PORT_IBA_ROCE, 128, 1 },
	[STUB_RAW] = { RDMA_CORE_PORT_RAW_PACKET, 0, 1 },
	[STUB_SMI] = { RDMA_CORE_CAP_IB_MAD | RDMA_CORE_CAP_IB_SMI, 8, STUB_PKEYS },
};

bool stub_port_is_ethernet(const struct stub_port *port)
{
	return port->kind != STUB_IB;
}

void stub_port_init(struct stub_port *port, enum stub_kind kind, u64 guid)
{
	*port = (struct stub_port){
		.kind = kind,
		.settings = { .state = IB_PORT_ACTIVE,
			      .phys_state = IB_PORT_PHYS_STATE_LINK_UP,
			      .lid = 2,
			      .sm_lid = 1,
			      .subnet_prefix = 0xfe80ULL << 48,
			      .guid = guid,
			      .width = IB_WIDTH_4X,
			      .speed = IB_SPEED_EDR,
			      .mtu = IB_MTU_4096,
			      .gid_table_size = kinds[kind].gid_table_size },
		.pkeys = { IB_DEFAULT_PKEY_FULL },
	};
}

void stub_port_announce(struct ib_device *device, u32 number, enum ib_event_type type)
{
	const struct ib_event event = { .device = device,
					.element.port_num = number,
					.event = type };

	ib_dispatch_event(&event);
}

static enum stub_kind kind_of(struct ib_device *device, u32 number)
{
	return stub_card_of(device)->owner ? STUB_SMI : stub_port_of(device, number)->kind;
}

static int get_port_immutable(struct ib_device *device, port_number number,
			      struct ib_port_immutable *immutable)
{
	const enum stub_kind kind = kind_of(device, number);

	immutable->core_cap_flags = kinds[kind].capabilities;
	immutable->gid_tbl_len = stub_port_of(device, number)->settings.gid_table_size;
	immutable->pkey_tbl_len = kinds[kind].pkey_table_size;
	immutable->max_mad_size = kind == STUB_RAW ? 0 : IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device *device, port_number number)
{
	/* Linux 5.10 counts the ports from 0 when it checks a multicast LID. */
	if (STUB_ON_5_10 && number == 0)
		number = 1;
	return stub_port_is_ethernet(stub_port_of(device, number)) ? IB_LINK_LAYER_ETHERNET
								   : IB_LINK_LAYER_INFINIBAND;
}

static int query_port(struct ib_device *device, port_number number, struct ib_port_attr *attr)
{
	const struct stub_port *port = stub_port_of(device, number);
	const struct stub_settings *settings = &port->settings;

	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = settings->mtu;
	attr->active_width = settings->width;
	attr->active_speed = settings->speed;
	attr->gid_tbl_len = settings->gid_table_size;
	attr->pkey_tbl_len = kinds[port->kind].pkey_table_size;
	attr->port_cap_flags = port->kind == STUB_RAW ? 0 : IB_PORT_CM_SUP;
	if (stub_port_is_ethernet(port)) {
		attr->ip_gids = port->kind != STUB_RAW;
		stub_ethernet_query(device, number, attr);
		return 0;
	}
	attr->state = settings->state;
	attr->phys_state = settings->phys_state;
	attr->lid = settings->lid;
	attr->sm_lid = settings->sm_lid;
	return 0;
}

static int modify_port(struct ib_device *device, port_number number, int mask,
		       struct ib_port_modify *modify)
{
	return 0;
}

/* As on mlx5, an unused entry has the prefix and no GUID. */
static int query_gid(struct ib_device *device, port_number number, int index, union ib_gid *gid)
{
	const struct stub_settings *settings = &stub_port_of(device, number)->settings;

	gid->global.subnet_prefix = cpu_to_be64(settings->subnet_prefix);
	gid->global.interface_id = cpu_to_be64(index ? 0 : settings->guid);
	return 0;
}

/* ib_core keeps a RoCE port's table, and there is no hardware to tell. */
static int change_gid(const struct ib_gid_attr *attr, void **context)
{
	return 0;
}

static int query_pkey(struct ib_device *device, port_number number, u16 index, u16 *pkey)
{
	if (index >= STUB_PKEYS)
		return -EINVAL;
	atomic_inc(&stub_card_of(device)->pkey_queries);
	*pkey = stub_port_of(device, number)->pkeys[index];
	return 0;
}

const struct ib_device_ops stub_port_ops = {
	.get_port_immutable = get_port_immutable,
	.get_link_layer = get_link_layer,
	.query_port = query_port,
	.modify_port = modify_port,
	.query_gid = query_gid,
	.add_gid = change_gid,
	.del_gid = change_gid,
	.query_pkey = query_pkey,
};
