/* SPDX-License-Identifier: BSD-2-Clause */
#include "ulp/eth/group.h"

#include <errno.h>

#include "ulp/eth/wire.h"

#define PKEY_FULL_MEMBER 0x8000

struct eth_partition eth_partition_of(const uint8_t broadcast[MAC_MAX_BYTES])
{
	return (struct eth_partition){ .pkey = wire_get16(broadcast + 8),
				       .scope = broadcast[5] & 15 };
}

/* RFC 1112 and RFC 2464. */
void eth_group_mac(const struct ip_address *group, uint8_t mac[RDMAMAP_ETH_MAC_BYTES])
{
	const uint8_t *bytes = group->bytes;
	const uint8_t ipv4[] = { 0x01, 0x00, 0x5e, bytes[1] & 0x7f, bytes[2], bytes[3] };
	const uint8_t ipv6[] = { 0x33, 0x33, bytes[12], bytes[13], bytes[14], bytes[15] };

	memcpy(mac, group->family == AF_INET ? ipv4 : ipv6, RDMAMAP_ETH_MAC_BYTES);
}

/* rdma_cm takes ff1x:a01b::/32 for a GID that the subnet administrator assigned. */
static bool is_assigned_gid(const struct ip_address *group)
{
	return group->family == AF_INET6 && group->bytes[1] >> 4 == 1 &&
	       wire_get16(group->bytes + 2) == 0xa01b;
}

/* RFC 4391. rdma_cm changes the signature, to keep RDMA_PS_UDP's groups apart from IPoIB's. */
static void infiniband_gid(const struct ip_address *group, const struct eth_partition *partition,
			   uint8_t gid[GID_BYTES])
{
	memset(gid, 0, GID_BYTES);
	gid[0] = 0xff;
	gid[1] = 0x10 | partition->scope;
	gid[2] = group->family == AF_INET ? 0x40 : 0x60;
	gid[3] = partition->ipoib ? 0x1b : 0x01;
	wire_put16(gid + 4, partition->pkey | PKEY_FULL_MEMBER);
	if (group->family == AF_INET) {
		memcpy(gid + 12, group->bytes, 4);
		gid[12] &= 0x0f;
	} else {
		memcpy(gid + 6, group->bytes + 6, 10);
	}
}

int eth_group_gid(const struct ip_address *group, int32_t gid_type,
		  const struct eth_partition *partition, uint8_t gid[GID_BYTES])
{
	if (gid_type == RDMAMAP_GID_NONE)
		return -EOPNOTSUPP;
	if (gid_type < RDMAMAP_GID_IB || gid_type > RDMAMAP_GID_ROCE_V2)
		return -EINVAL;
	if (gid_type == RDMAMAP_GID_IB && (partition->pkey < 0 || partition->pkey > UINT16_MAX))
		return -EINVAL;
	if (gid_type == RDMAMAP_GID_IB && !is_assigned_gid(group))
		infiniband_gid(group, partition, gid);
	else
		gid_from_ip(gid, group);
	/* RoCE v1 has no IPv4 header, so the GID itself must be a multicast one. */
	if (gid_type == RDMAMAP_GID_ROCE_V1 && group->family == AF_INET)
		wire_put16(gid, 0xff0e);
	return 0;
}

static int read_group(struct ip_address *group, const struct sockaddr *from)
{
	int32_t scope;
	const int err = from ? ip_from_sockaddr(group, &scope, from) : -EINVAL;

	if (err)
		return err;
	return ip_is_multicast(group) ? 0 : -EINVAL;
}

int rdmamap_eth_group_mac(const struct sockaddr *group, uint8_t mac[RDMAMAP_ETH_MAC_BYTES])
{
	struct ip_address address;
	const int err = read_group(&address, group);

	if (!err)
		eth_group_mac(&address, mac);
	return err;
}

int rdmamap_eth_group_gid(const struct sockaddr *group, int32_t gid_type, int32_t pkey,
			  uint32_t flags, uint8_t gid[16])
{
	const struct eth_partition partition = { .pkey = pkey,
						 .scope = ETH_SCOPE_LINK_LOCAL,
						 .ipoib = flags & RDMAMAP_ETH_PS_IPOIB };
	struct ip_address address;
	const int err = read_group(&address, group);

	if (err)
		return err;
	if (flags & ~(uint32_t)RDMAMAP_ETH_PS_IPOIB)
		return -EINVAL;
	return eth_group_gid(&address, gid_type, &partition, gid);
}
