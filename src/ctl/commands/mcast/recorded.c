/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/mcast/recorded.h"

#include <errno.h>
#include <net/if_arp.h>

#include "util/text.h"

#define LOOPBACK_IFINDEX 1

static uint16_t type_of(const struct host_link *link)
{
	if (host_link_is_ipoib(link))
		return ARPHRD_INFINIBAND;
	if (link->ifindex == LOOPBACK_IFINDEX && !link->kind[0] && !link->pci[0])
		return ARPHRD_LOOPBACK;
	return link->mac.length == RDMAMAP_ETH_MAC_BYTES ? ARPHRD_ETHER : ARPHRD_NONE;
}

static int read_link(void *host, int32_t ifindex, uint32_t priority, struct eth_link *link)
{
	const struct host_link *recorded = host_find_link(host, ifindex);

	(void)priority;
	if (!recorded)
		return -ENODEV;
	*link = (struct eth_link){
		.ifindex = ifindex,
		.parent = recorded->parent,
		.active_member = recorded->bond_active,
		.mtu = recorded->mtu,
		.type = type_of(recorded),
		.up = recorded->up,
		.carrier = recorded->carrier,
		.parent_hidden = recorded->parent_foreign,
		.tag = { .protocol = RDMAMAP_ETH_8021Q, .id = (uint16_t)recorded->vlan_id },
		.mac = recorded->mac,
		.broadcast = recorded->broadcast,
	};
	TEXT_COPY(link->name, recorded->name);
	TEXT_COPY(link->kind, recorded->kind);
	return 0;
}

static int list_members(void *context, int32_t master, eth_ifindexes *members)
{
	const struct host *host = context;

	ARRAY_FOR_EACH(link, host->links)
		if (link->master == master && ARRAY_APPEND(*members, link->ifindex))
			return -ENOMEM;
	return 0;
}

struct eth_links mcast_recorded_links(const struct host *host)
{
	return (struct eth_links){ .context = (void *)host,
				   .read = read_link,
				   .members = list_members };
}
