/* SPDX-License-Identifier: BSD-2-Clause */
#include "kernel/qdiscs.h"

#include <net/if.h>

#include <dirent.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <string.h>

#define LOWER_PREFIX "lower_"

struct count_context {
	const struct qdisc_stack *stack;
	struct qdisc_counts *counts;
};

static bool stack_has(const struct qdisc_stack *stack, int32_t ifindex)
{
	for (size_t i = 0; i < stack->count; i++)
		if (stack->ifindexes[i] == ifindex)
			return true;
	return false;
}

void qdiscs_add_netdev(struct qdisc_stack *stack, const char *netdev)
{
	const int32_t ifindex = (int32_t)if_nametoindex(netdev);
	char path[64];

	if (!ifindex || stack->count == QDISCS_MOST_NETDEVS || stack_has(stack, ifindex))
		return;
	stack->ifindexes[stack->count++] = ifindex;
	snprintf(path, sizeof(path), "/sys/class/net/%.15s", netdev);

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
	const struct count_context *sum = context;
	const struct tcmsg *qdisc = nlmsg_data(message);
	struct tc_stats stats;

	if (qdisc->tcm_parent != TC_H_ROOT || !stack_has(sum->stack, qdisc->tcm_ifindex))
		return 0;
	memset(&stats, 0, sizeof(stats));
	nla_memcpy(&stats, nlmsg_find_attr(message, sizeof(*qdisc), TCA_STATS), sizeof(stats));
	sum->counts->queued_bytes += stats.backlog;
	sum->counts->queued_packets += stats.qlen;
	sum->counts->sent_bytes += (int64_t)stats.bytes;
	sum->counts->sent_packets += stats.packets;
	return 0;
}

int qdiscs_count(struct nl_sock **socket, const struct qdisc_stack *stack,
		 struct qdisc_counts *counts)
{
	const struct tcmsg body = { .tcm_family = AF_UNSPEC };
	const struct netlink_request request = { .type = RTM_GETQDISC,
						 .body = &body,
						 .body_size = sizeof(body) };

	*counts = (struct qdisc_counts){ 0 };
	return netlink_dump(socket, NETLINK_ROUTE, &request, count_qdisc,
			    &(struct count_context){ stack, counts });
}
