/* SPDX-License-Identifier: BSD-2-Clause */
/* What waits in the egress queues of a netdev and of those below it. Reading needs no privilege. */
#ifndef KERNEL_QDISCS_H
#define KERNEL_QDISCS_H

#include "kernel/netlink.h"

#define QDISCS_MOST_NETDEVS 32

/* The netdevs that a packet can pass, such as a VLAN, the bond below it and that bond's members. */
struct qdisc_stack {
	int32_t ifindexes[QDISCS_MOST_NETDEVS];
	size_t count;
};

/* Adds @netdev and all below it, as far as there is room. */
void qdiscs_add_netdev(struct qdisc_stack *stack, const char *netdev);

/* Sums over a stack. */
struct qdisc_counts {
	int64_t queued_bytes;
	int64_t queued_packets;
	int64_t sent_bytes;
	int64_t sent_packets;
};

/* *@socket may be NULL at first; close it with netlink_close(). Returns 0 or a negative errno. */
int qdiscs_count(struct nl_sock **socket, const struct qdisc_stack *stack,
		 struct qdisc_counts *counts);

#endif
