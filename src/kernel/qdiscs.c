/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the statistics of the egress queues of a netdev and of the netdevs below it. */
#include "kernel/qdiscs.h"

#include <dirent.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <string.h>

#include "util/text.h"

#define LOWER_PREFIX "lower_"

static struct qdisc_netdev *find_netdev(struct qdisc_stack *stack, int32_t ifindex)
{
	for (size_t i = 0; i < stack->count; i++)
		if (stack->netdevs[i].ifindex == ifindex)
			return &stack->netdevs[i];
	return NULL;
}

void qdiscs_add_netdev(struct qdisc_stack *stack, const char *name)
{
	const int32_t ifindex = (int32_t)if_nametoindex(name);
	char path[64];

	if (!ifindex || stack->count == QDISCS_MOST_NETDEVS || find_netdev(stack, ifindex))
		return;

	struct qdisc_netdev *netdev = &stack->netdevs[stack->count++];

	netdev->ifindex = ifindex;
	TEXT_COPY(netdev->name, name);
	snprintf(path, sizeof(path), "/sys/class/net/%s", netdev->name);

	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (const struct dirent *file; (file = readdir(directory));)
		if (strncmp(file->d_name, LOWER_PREFIX, strlen(LOWER_PREFIX)) == 0)
			qdiscs_add_netdev(stack, file->d_name + strlen(LOWER_PREFIX));
	closedir(directory);
}

/* The counts of a root qdisc include those of its children. That is true of mq too. */
static int count_qdisc(struct nlmsghdr *message, void *context)
{
	const struct tcmsg *qdisc = nlmsg_data(message);
	struct qdisc_netdev *netdev = find_netdev(context, qdisc->tcm_ifindex);
	struct tc_stats stats;

	if (qdisc->tcm_parent != TC_H_ROOT || !netdev)
		return 0;
	memset(&stats, 0, sizeof(stats));
	nla_memcpy(&stats, nlmsg_find_attr(message, sizeof(*qdisc), TCA_STATS), sizeof(stats));
	netdev->counts = (struct qdisc_counts){ .queued_bytes = stats.backlog,
						.queued_packets = stats.qlen,
						.sent_bytes = stats.bytes,
						.sent_packets = stats.packets,
						.drops = stats.drops };
	return 0;
}

void qdiscs_count(struct nl_sock **socket, struct qdisc_stack *stack)
{
	const struct tcmsg body = { .tcm_family = AF_UNSPEC };
	const struct netlink_request request = { .type = RTM_GETQDISC,
						 .body = &body,
						 .body_size = sizeof(body) };

	for (size_t i = 0; i < stack->count; i++)
		stack->netdevs[i].counts = (struct qdisc_counts){ 0 };
	netlink_dump(socket, NETLINK_ROUTE, &request, count_qdisc, stack);
}
