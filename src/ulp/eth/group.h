/* SPDX-License-Identifier: BSD-2-Clause */
/* A multicast group's addresses below IP. */
#ifndef ULP_ETH_GROUP_H
#define ULP_ETH_GROUP_H

#include <rdmamap/eth.h>

#include "util/address.h"

/* What an InfiniBand group GID takes from the IPoIB netdev, and from the port space. */
struct eth_partition {
	int32_t pkey;
	uint8_t scope;
	bool ipoib; /* RDMA_PS_IPOIB, not RDMA_PS_UDP */
};

#define ETH_SCOPE_LINK_LOCAL 2

/* The P_Key and scope in an IPoIB netdev's broadcast address. */
struct eth_partition eth_partition_of(const uint8_t broadcast[MAC_MAX_BYTES]);

/* In both, @group is a multicast address. */
void eth_group_mac(const struct ip_address *group, uint8_t mac[RDMAMAP_ETH_MAC_BYTES]);
int eth_group_gid(const struct ip_address *group, int32_t gid_type,
		  const struct eth_partition *partition, uint8_t gid[GID_BYTES]);

#endif
