/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds a multicast group's MAC and GID, and joins and leaves groups. */
#include "ulp/eth/group.h"

#include <errno.h>
#include <net/if.h>
#include <stdlib.h>

#include "ulp/eth/frame.h"
#include "util/address.h"
#include "util/cancel.h"
#include "util/fd.h"
#include "util/text.h"

#define PKEY_FULL_MEMBER 0x8000

struct eth_partition eth_partition_of(const uint8_t broadcast[MAC_MAX_BYTES])
{
	return (struct eth_partition){ .pkey = wire_get16(broadcast + 8),
				       .scope = broadcast[5] & 15 };
}

/* The mapping is that of RFC 1112 for IPv4, and of RFC 2464 for IPv6. */
void eth_group_mac(const struct ip_address *group, uint8_t mac[RDMAMAP_ETH_MAC_BYTES])
{
	const uint8_t *bytes = group->bytes;
	const uint8_t ipv4[] = { 0x01, 0x00, 0x5e, bytes[1] & 0x7f, bytes[2], bytes[3] };
	const uint8_t ipv6[] = { 0x33, 0x33, bytes[12], bytes[13], bytes[14], bytes[15] };

	memcpy(mac, group->family == AF_INET ? ipv4 : ipv6, RDMAMAP_ETH_MAC_BYTES);
}

/* rdma_cm takes ff1x:a01b::/32 for a GID that the subnet administrator assigned. */
static bool is_assigned_gid(const struct ip_address *group)
{
	return group->family == AF_INET6 && group->bytes[1] >> 4 == 1 &&
	       wire_get16(group->bytes + 2) == 0xa01b;
}

/*
 * The mapping is that of RFC 4391. rdma_cm changes the signature, to keep the groups of RDMA_PS_UDP
 * apart from those of IPoIB.
 */
static void infiniband_gid(const struct ip_address *group, const struct eth_partition *partition,
			   uint8_t gid[GID_BYTES])
{
	memset(gid, 0, GID_BYTES);
	gid[0] = 0xff;
	gid[1] = 0x10 | partition->scope;
	gid[2] = group->family == AF_INET ? 0x40 : 0x60;
	gid[3] = partition->ipoib ? 0x1b : 0x01;
	wire_put16(gid + 4, partition->pkey | PKEY_FULL_MEMBER);
	if (group->family == AF_INET) {
		memcpy(gid + 12, group->bytes, 4);
		gid[12] &= 0x0f;
	} else {
		memcpy(gid + 6, group->bytes + 6, 10);
	}
}

int eth_group_gid(const struct ip_address *group, int32_t gid_type,
		  const struct eth_partition *partition, uint8_t gid[GID_BYTES])
{
	if (gid_type == RDMAMAP_GID_NONE)
		return -EOPNOTSUPP;
	if (gid_type < RDMAMAP_GID_IB || gid_type > RDMAMAP_GID_ROCE_V2)
		return -EINVAL;
	if (gid_type == RDMAMAP_GID_IB && (partition->pkey < 0 || partition->pkey > UINT16_MAX))
		return -EINVAL;
	if (gid_type == RDMAMAP_GID_IB && !is_assigned_gid(group))
		infiniband_gid(group, partition, gid);
	else
		gid_from_ip(gid, group);
	/* RoCE v1 has no IPv4 header, so the GID itself must be a multicast one. */
	if (gid_type == RDMAMAP_GID_ROCE_V1 && group->family == AF_INET)
		wire_put16(gid, 0xff0e);
	return 0;
}

static int read_group(struct ip_address *group, const struct sockaddr *from)
{
	int32_t scope;
	const int err = from ? ip_from_sockaddr(group, &scope, from) : -EINVAL;

	if (err)
		return err;
	return ip_is_multicast(group) ? 0 : -EINVAL;
}

int rdmamap_eth_group_mac(const struct sockaddr *group, uint8_t mac[RDMAMAP_ETH_MAC_BYTES])
{
	struct ip_address address;
	const int err = read_group(&address, group);

	if (!err)
		eth_group_mac(&address, mac);
	return err;
}

int rdmamap_eth_group_gid(const struct sockaddr *group, int32_t gid_type, int32_t pkey,
			  uint32_t flags, uint8_t gid[16])
{
	const struct eth_partition partition = { .pkey = pkey,
						 .scope = ETH_SCOPE_LINK_LOCAL,
						 .ipoib = flags & RDMAMAP_ETH_PS_IPOIB };
	struct ip_address address;
	const int err = read_group(&address, group);

	if (err)
		return err;
	if (flags & ~(uint32_t)RDMAMAP_ETH_PS_IPOIB)
		return -EINVAL;
	return eth_group_gid(&address, gid_type, &partition, gid);
}

/* Joining and leaving. */

/*
 * A membership is a UDP socket that is never bound, so the kernel reports the group but queues no
 * packets.
 */
struct rdmamap_eth_membership {
	int fd;
	int level;
	struct group_source_req request; /* begins with the members of a struct group_req */
};

static int read_group_to_join(struct ip_address *group, const struct sockaddr *from,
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
	int err = read_group_to_join(&group_address, group, why);

	if (!err && sender)
		err = read_sender(&sender_address, sender, &group_address, why);
	if (err)
		return err;
	/* With an ifindex of 0, the kernel would pick a netdev itself. */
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
	/* close() alone would not leave the group while a forked child holds the socket. */
	setsockopt(membership->fd, membership->level, MCAST_LEAVE_GROUP, &membership->request,
		   sizeof(struct group_req));
	close(membership->fd);
	free(membership);
}
