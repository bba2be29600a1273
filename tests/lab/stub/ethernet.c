/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An Ethernet port has the state and the MTU of its netdev. A bonded one does as mlx5 does with a
 * hardware bond: it has the bond's state and MTU, and its netdev is the active member, if the mode
 * has one.
 */
#include <net/bonding.h>
#include <rdma/ib_addr.h>

#include "stub.h"

/* Returns it held, or NULL. Linux 6.1 does not export ib_device_get_netdev(). */
static struct net_device *get_netdev(struct ib_device *device, u32 number)
{
	if (!device->port_data)
		return NULL;

	struct ib_port_data *data = &device->port_data[number];

	guard(spinlock_irqsave)(&data->netdev_lock);

	struct net_device *netdev = rcu_dereference_protected(data->netdev, true);

	dev_hold(netdev);
	return netdev;
}

/* Under RCU. */
static struct net_device *bond_of(const struct stub_port *port, struct net_device *netdev)
{
	return port->settings.bonded && netif_is_bond_slave(netdev)
		       ? netdev_master_upper_dev_get_rcu(netdev)
		       : NULL;
}

void stub_ethernet_query(struct ib_device *device, u32 number, struct ib_port_attr *attr)
{
	struct net_device *netdev = get_netdev(device, number);

	attr->state = IB_PORT_DOWN;
	attr->phys_state = IB_PORT_PHYS_STATE_DISABLED;
	if (!netdev)
		return;
	rcu_read_lock();

	const struct net_device *link = bond_of(stub_port_of(device, number), netdev) ?: netdev;

	if (netif_running(link) && netif_carrier_ok(link)) {
		attr->state = IB_PORT_ACTIVE;
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	}
	attr->active_mtu = min(attr->active_mtu, iboe_get_mtu(link->mtu));
	rcu_read_unlock();
	dev_put(netdev);
}

/* Returns it held, or NULL. */
static struct net_device *get_active_member(const struct stub_port *port, struct net_device *netdev)
{
	rcu_read_lock();

	const struct net_device *bond = bond_of(port, netdev);
	struct net_device *active =
		bond ? bond_option_active_slave_get_rcu(netdev_priv(bond)) : NULL;

	dev_hold(active);
	rcu_read_unlock();
	return active;
}

static void follow_netdev(struct ib_device *device, u32 number)
{
	struct net_device *netdev = get_netdev(device, number);

	if (!netdev)
		return;

	struct net_device *active = get_active_member(stub_port_of(device, number), netdev);

	if (netdev->reg_state != NETREG_REGISTERED)
		ib_device_set_netdev(device, NULL, number);
	else if (active && active != netdev && ib_device_set_netdev(device, active, number) == 0)
		rdma_roce_rescan_device(device);
	dev_put(active);
	dev_put(netdev);
}

static bool is_active(struct ib_device *device, u32 number)
{
	struct ib_port_attr attr = { 0 };

	stub_ethernet_query(device, number, &attr);
	return attr.state == IB_PORT_ACTIVE;
}

static void update_port(struct ib_device *device, u32 number)
{
	struct stub_port *port = stub_port_of(device, number);

	if (!stub_port_is_ethernet(port))
		return;
	follow_netdev(device, number);
	if (is_active(device, number) == port->announced_active)
		return;
	port->announced_active = !port->announced_active;
	stub_port_announce(device, number,
			   port->announced_active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
}

static void update_ports(struct work_struct *work)
{
	stub_cards_visit_ports(update_port);
}
static DECLARE_WORK(update_work, update_ports);

/* A notifier runs under the RTNL lock, which a rescan of GIDs takes. */
static int note_event(struct notifier_block *block, unsigned long event, void *info)
{
	schedule_work(&update_work);
	return NOTIFY_DONE;
}
static struct notifier_block notifier = { .notifier_call = note_event };

int stub_ethernet_attach(struct ib_device *device, u32 number, const char *name)
{
	struct net_device *netdev = dev_get_by_name(&init_net, name);

	if (!netdev)
		return -ENODEV;

	const int err = netdev->type == ARPHRD_ETHER ? ib_device_set_netdev(device, netdev, number)
						     : -EINVAL;

	dev_put(netdev);
	stub_port_of(device, number)->announced_active = is_active(device, number);
	return err;
}

int stub_ethernet_start(void)
{
	return register_netdevice_notifier(&notifier);
}

void stub_ethernet_stop(void)
{
	unregister_netdevice_notifier(&notifier);
	cancel_work_sync(&update_work);
}
