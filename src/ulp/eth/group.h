/* SPDX-License-Identifier: BSD-2-Clause */
/* The MAC and the GID of an IP multicast group. */
#ifndef ULP_ETH_GROUP_H
#define ULP_ETH_GROUP_H

#include <rdmamap/eth.h>

#include "util/address.h"

/*
 * The parts of an InfiniBand group's GID that come from the IPoIB netdev and from the port space.
 */
struct eth_partition {
	int32_t pkey;
	uint8_t scope;
	bool ipoib; /* RDMA_PS_IPOIB, not RDMA_PS_UDP */
};

#define ETH_SCOPE_LINK_LOCAL 2

/* Reads the P_Key and the scope from an IPoIB netdev's broadcast address. */
struct eth_partition eth_partition_of(const uint8_t broadcast[MAC_MAX_BYTES]);

/* These two find the MAC and the GID of @group, which must be a multicast address. */
void eth_group_mac(const struct ip_address *group, uint8_t mac[RDMAMAP_ETH_MAC_BYTES]);
int eth_group_gid(const struct ip_address *group, int32_t gid_type,
		  const struct eth_partition *partition, uint8_t gid[GID_BYTES]);

#endif
