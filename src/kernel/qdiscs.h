/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tells how much is waiting in the egress queues of a netdev and of the netdevs below it. This
 * needs no privilege.
 */
#ifndef KERNEL_QDISCS_H
#define KERNEL_QDISCS_H

#include <net/if.h>

#include "kernel/netlink.h"

#define QDISCS_MOST_NETDEVS 32

struct qdisc_counts {
	int64_t queued_bytes;
	int64_t queued_packets;
	uint64_t sent_bytes;
	uint64_t sent_packets;
	uint32_t drops;
};

struct qdisc_netdev {
	int32_t ifindex;
	char name[IF_NAMESIZE];
	struct qdisc_counts counts;
};

/* The netdevs that a packet can pass, such as a VLAN, the bond below it and that bond's members. */
struct qdisc_stack {
	struct qdisc_netdev netdevs[QDISCS_MOST_NETDEVS];
	size_t count;
};

/* Adds the netdev @name and all those below it, until the stack is full. */
void qdiscs_add_netdev(struct qdisc_stack *stack, const char *name);

/*
 * Reads each netdev's counts; those that the kernel does not give are 0. *@socket may be NULL at
 * first; close it with netlink_close().
 */
void qdiscs_count(struct nl_sock **socket, struct qdisc_stack *stack);

#endif
