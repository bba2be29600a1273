/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An Ethernet netdev that looks like hardware, which a veth does not: it has a PCI function and no
 * kind. It drops what it is given. "ip link set NAME carrier off" pulls its cable.
 */
#include <linux/etherdevice.h>
#include <linux/ethtool.h>

#include "stub.h"

struct nic {
	struct list_head node;
	struct net_device *netdev;
};

static LIST_HEAD(nics);

static netdev_tx_t drop(struct sk_buff *packet, struct net_device *netdev)
{
	dev_kfree_skb_any(packet);
	return NETDEV_TX_OK;
}

static int change_carrier(struct net_device *netdev, bool on)
{
	if (on)
		netif_carrier_on(netdev);
	else
		netif_carrier_off(netdev);
	return 0;
}

/* An 802.3ad bond takes no member whose speed is unknown. */
static int get_link_settings(struct net_device *netdev, struct ethtool_link_ksettings *settings)
{
	settings->base.speed = SPEED_100000;
	settings->base.duplex = DUPLEX_FULL;
	return 0;
}

static const struct net_device_ops netdev_ops = {
	.ndo_start_xmit = drop,
	.ndo_change_carrier = change_carrier,
	.ndo_set_mac_address = eth_mac_addr,
};

static const struct ethtool_ops ethtool_ops = {
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = get_link_settings,
};

static int add_netdev(const char *name, struct device *parent)
{
	struct net_device *netdev =
		alloc_netdev(sizeof(struct nic), name, NET_NAME_USER, ether_setup);

	if (!netdev)
		return -ENOMEM;
	SET_NETDEV_DEV(netdev, parent);
	netdev->netdev_ops = &netdev_ops;
	netdev->ethtool_ops = &ethtool_ops;
	netdev->max_mtu = ETH_MAX_MTU;
	netdev->priv_flags |= IFF_LIVE_ADDR_CHANGE | IFF_NO_QUEUE;
	eth_hw_addr_random(netdev);

	const int err = register_netdev(netdev);
	struct nic *nic = netdev_priv(netdev);

	if (err) {
		free_netdev(netdev);
		return err;
	}
	nic->netdev = netdev;
	list_add_tail(&nic->node, &nics);
	return 0;
}

int stub_nic_add(const char *name, const char *parent_name)
{
	if (!dev_valid_name(name))
		return -EINVAL;

	struct device *parent = stub_parent_get(parent_name);

	if (IS_ERR(parent))
		return PTR_ERR(parent);

	const int err = add_netdev(name, parent);

	if (err)
		stub_parent_put(parent);
	return err;
}

void stub_nics_remove(void)
{
	struct nic *nic, *next;

	list_for_each_entry_safe(nic, next, &nics, node) {
		struct net_device *netdev = nic->netdev;
		struct device *parent = netdev->dev.parent;

		list_del(&nic->node);
		unregister_netdev(netdev);
		free_netdev(netdev);
		stub_parent_put(parent);
	}
}
