/* SPDX-License-Identifier: BSD-2-Clause */
/* Netdevs, and how they are stacked. libnl-route's objects lack bonds' states and PCI addresses. */
#include <netinet/in.h>

#include <linux/if.h>
#include <linux/if_bonding.h>
#include <linux/if_bridge.h>

#include "kernel/netlink.h"
#include "scan/parts.h"

static const struct nlattr *nested(const struct nlattr *parent, int type)
{
	return parent ? nla_find(nla_data(parent), nla_len(parent), type) : NULL;
}

static bool text_is(const struct nlattr *attribute, const char *text)
{
	return attribute && nla_strcmp(attribute, text) == 0;
}

static void read_mac(struct mac_address *mac, const struct nlattr *attribute)
{
	if (!attribute || nla_len(attribute) > MAC_MAX_BYTES)
		return;
	mac->length = (uint32_t)nla_len(attribute);
	memcpy(mac->bytes, nla_data(attribute), mac->length);
}

static void read_kind(struct host_link *link, const struct nlattr *info)
{
	const struct nlattr *data = nested(info, IFLA_INFO_DATA);

	NETLINK_TEXT(link->kind, nested(info, IFLA_INFO_KIND));
	if (host_link_is(link, "vlan")) {
		link->vlan_id = netlink_number(nested(data, IFLA_VLAN_ID), -1);
	} else if (host_link_is(link, "bond")) {
		link->bond_mode = netlink_number(nested(data, IFLA_BOND_MODE), -1);
		link->bond_active = netlink_number(nested(data, IFLA_BOND_ACTIVE_SLAVE), 0);
	} else if (host_link_is(link, "vrf")) {
		link->vrf_table = netlink_number(nested(data, IFLA_VRF_TABLE), -1);
	} else if (host_link_is(link, "vxlan")) {
		link->parent = netlink_number(nested(data, IFLA_VXLAN_LINK), 0);
	}
}

static void read_membership(struct host_link *link, const struct nlattr *info)
{
	const struct nlattr *kind = nested(info, IFLA_INFO_SLAVE_KIND);
	const struct nlattr *data = nested(info, IFLA_INFO_SLAVE_DATA);

	if (text_is(kind, "bond")) {
		const int32_t monitor =
			netlink_number(nested(data, IFLA_BOND_SLAVE_MII_STATUS), BOND_LINK_UP);

		link->member_backup = netlink_number(nested(data, IFLA_BOND_SLAVE_STATE),
						     BOND_STATE_ACTIVE) == BOND_STATE_BACKUP;
		link->member_failed = monitor == BOND_LINK_DOWN || monitor == BOND_LINK_BACK;
	} else if (text_is(kind, "bridge")) {
		link->member_backup = netlink_number(nested(data, IFLA_BRPORT_STATE),
						     BR_STATE_FORWARDING) != BR_STATE_FORWARDING;
	}
}

static int add_link(struct nlmsghdr *message, void *context)
{
	struct host *host = context;
	const struct ifinfomsg *header = nlmsg_data(message);
	struct nlattr *attributes[IFLA_MAX + 1];

	if (nlmsg_parse(message, sizeof(*header), attributes, IFLA_MAX, NULL) < 0)
		return -EPROTO;

	struct host_link *link = ARRAY_ADD(host->links);

	if (!link)
		return -ENOMEM;
	*link = (struct host_link){
		.ifindex = header->ifi_index,
		.mtu = netlink_number(attributes[IFLA_MTU], 0),
		.parent = netlink_number(attributes[IFLA_LINK], 0),
		.master = netlink_number(attributes[IFLA_MASTER], 0),
		.vlan_id = -1,
		.bond_mode = -1,
		.vrf_table = -1,
		.arp_ignore = -1,
		.parent_foreign = attributes[IFLA_LINK_NETNSID] != NULL,
		.up = header->ifi_flags & IFF_UP,
		/* Not the operational state, which follows up to a second later. */
		.carrier = header->ifi_flags & IFF_LOWER_UP,
	};
	NETLINK_TEXT(link->name, attributes[IFLA_IFNAME]);
	if (text_is(attributes[IFLA_PARENT_DEV_BUS_NAME], "pci"))
		NETLINK_TEXT(link->pci, attributes[IFLA_PARENT_DEV_NAME]);
	read_mac(&link->mac, attributes[IFLA_ADDRESS]);
	if (link->mac.length == MAC_MAX_BYTES)
		read_mac(&link->broadcast, attributes[IFLA_BROADCAST]);
	read_kind(link, attributes[IFLA_LINKINFO]);
	read_membership(link, attributes[IFLA_LINKINFO]);
	return 0;
}

int scan_links(struct scanner *scanner, struct host *host)
{
	const struct ifinfomsg body = { .ifi_family = AF_UNSPEC };
	const struct netlink_request request = { .type = RTM_GETLINK,
						 .body = &body,
						 .body_size = sizeof(body),
						 .attribute = IFLA_EXT_MASK,
						 .value = RTEXT_FILTER_SKIP_STATS };

	host->links.count = 0;
	return netlink_dump(&scanner->route, NETLINK_ROUTE, &request, add_link, host);
}
