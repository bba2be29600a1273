/* SPDX-License-Identifier: BSD-2-Clause */
/* Memberships: a UDP socket that is never bound, so the kernel reports but queues nothing. */
#include <net/if.h>
#include <stdlib.h>

#include "ulp/eth/refuse.h"
#include "util/address.h"
#include "util/cancel.h"
#include "util/fd.h"
#include "util/text.h"

struct rdmamap_eth_membership {
	int fd;
	int level;
	struct group_source_req request; /* starts as a struct group_req does */
};

static int read_group(struct ip_address *group, const struct sockaddr *from,
		      struct rdmamap_why *why)
{
	int32_t scope;

	if (!from || ip_from_sockaddr(group, &scope, from))
		return eth_invalid(why, "The group is not an IPv4 or IPv6 address.");
	if (!ip_is_multicast(group))
		return eth_invalid(why, "%s is not a group. Those are in 224.0.0.0/4 and ff00::/8.",
				   IP_TEXT(group));
	return 0;
}

static int read_sender(struct ip_address *sender, const struct sockaddr *from,
		       const struct ip_address *group, struct rdmamap_why *why)
{
	int32_t scope;

	if (ip_from_sockaddr(sender, &scope, from) || sender->family != group->family ||
	    ip_is_multicast(sender) || ip_is_unspecified(sender))
		return eth_invalid(why, "A sender to %s must be a unicast address of its family.",
				   IP_TEXT(group));
	return 0;
}

static int ask_kernel(struct rdmamap_eth_membership *membership)
{
	struct group_source_req *request = &membership->request;
	const bool specific = request->gsr_source.ss_family != AF_UNSPEC;

	membership->fd = socket(request->gsr_group.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (membership->fd < 0)
		return negative_errno();
	if (setsockopt(membership->fd, membership->level,
		       specific ? MCAST_JOIN_SOURCE_GROUP : MCAST_JOIN_GROUP, request,
		       specific ? sizeof(*request) : sizeof(struct group_req)) == 0)
		return 0;
	return fd_fail(membership->fd);
}

static int explain_failure(int err, const struct ip_address *group, int32_t ifindex,
			   struct rdmamap_why *why)
{
	char name[IF_NAMESIZE];

	if (if_indextoname((unsigned int)ifindex, name))
		return eth_failed(why, err, "Cannot join %s on %s", IP_TEXT(group),
				  TEXT_SHOWN(name));
	if (errno == ENXIO)
		return why_fail(why, -ENODEV, REASON_STALE,
				"The path's netdev, ifindex %d, is gone. Find the path again.",
				ifindex);
	return eth_failed(why, err, "Cannot join %s on ifindex %d", IP_TEXT(group), ifindex);
}

static int join(struct rdmamap_eth_membership *membership, int32_t ifindex,
		const struct sockaddr *group, const struct sockaddr *sender,
		struct rdmamap_why *why)
{
	struct ip_address group_address, sender_address;
	int err = read_group(&group_address, group, why);

	if (!err && sender)
		err = read_sender(&sender_address, sender, &group_address, why);
	if (err)
		return err;
	/* With 0 the kernel would pick a netdev. */
	if (ifindex <= 0)
		return eth_invalid(why, "The path names no netdev. Use rdmamap_eth_path_find().");
	membership->level = group_address.family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6;
	membership->request.gsr_interface = (uint32_t)ifindex;
	ip_to_sockaddr(&group_address, 0, 0, &membership->request.gsr_group);
	if (sender)
		ip_to_sockaddr(&sender_address, 0, 0, &membership->request.gsr_source);
	err = ask_kernel(membership);
	return err ? explain_failure(err, &group_address, ifindex, why) : 0;
}

int rdmamap_eth_join_sized(const struct rdmamap_eth_path *path, size_t path_size,
			   const struct sockaddr *group, const struct sockaddr *sender,
			   struct rdmamap_eth_membership **membership, struct rdmamap_why *why,
			   size_t why_size)
{
	CANCEL_DEFER();
	struct rdmamap_eth_membership *joined = calloc(1, sizeof(*joined));
	struct rdmamap_why cause = { 0 };
	struct rdmamap_eth_path own;
	int err = eth_read_settings(&own, sizeof(own), path, path_size, &cause);

	if (!err && !joined)
		err = eth_failed(&cause, -ENOMEM, "Cannot join a group");
	if (!err)
		err = join(joined, own.ifindex, group, sender, &cause);
	*membership = err ? NULL : joined;
	if (err)
		free(joined);
	sized_write(why, why_size, &cause, sizeof(cause));
	return err;
}

void rdmamap_eth_leave(struct rdmamap_eth_membership *membership)
{
	CANCEL_DEFER();
	if (!membership)
		return;
	/* close() alone would not leave while a forked child holds the socket. */
	setsockopt(membership->fd, membership->level, MCAST_LEAVE_GROUP, &membership->request,
		   sizeof(struct group_req));
	close(membership->fd);
	free(membership);
}
