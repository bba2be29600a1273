/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the path to a multicast group, on this host or a recorded one, and works out how a program
 * can send on it.
 */
#include <linux/capability.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/verbs.h"
#include "probe/mcast.h"
#include "probe/queue_pair.h"
#include "query/target.h"
#include "ulp/eth/group.h"
#include "util/text.h"

#define LOOPBACK_IFINDEX 1

#define explain(raw, ...) snprintf((raw)->message, sizeof((raw)->message), __VA_ARGS__)

static uint16_t recorded_type(const struct host_link *link)
{
	if (host_link_is_ipoib(link))
		return ARPHRD_INFINIBAND;
	if (link->ifindex == LOOPBACK_IFINDEX && !link->kind[0] && !link->pci[0])
		return ARPHRD_LOOPBACK;
	return link->mac.length == RDMAMAP_ETH_MAC_BYTES ? ARPHRD_ETHER : ARPHRD_NONE;
}

/*
 * Describes a recorded netdev. A recording lacks a tag's protocol and priority, so they read as
 * 802.1Q and 0.
 */
static int read_recorded_link(void *host, int32_t ifindex, uint32_t priority, struct eth_link *link)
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
		.type = recorded_type(recorded),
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

static int list_recorded_members(void *context, int32_t master, eth_ifindexes *members)
{
	const struct host *host = context;

	ARRAY_FOR_EACH(link, host->links)
		if (link->master == master && ARRAY_APPEND(*members, link->ifindex))
			return -ENOMEM;
	return 0;
}

static int look_up(void *snapshot, const struct sockaddr *address,
		   const struct rdmamap_filter *filter, struct rdmamap_answer *best)
{
	struct lookup lookup;
	const int err = lookup_init(&lookup, address, filter, sizeof(*filter));

	return err ? err : lookup_run(snapshot, &lookup, best, sizeof(*best), 1);
}

static void ask_why(void *snapshot, const struct sockaddr *address, struct rdmamap_why *why)
{
	struct lookup lookup;

	if (lookup_init(&lookup, address, NULL, 0) == 0)
		why_of_lookup(why, snapshot, &lookup);
}

/* Parses the group or the source. A scope on either of them, such as %eth0, sets *@ifindex. */
static int read_address(const struct snapshot *map, const char *text, struct ip_address *address,
			int32_t *ifindex, struct rdmamap_why *why)
{
	int32_t scope;
	const int err = target_resolve_address(text, map, address, &scope, why);

	if (err)
		return err;
	if (scope && *ifindex && scope != *ifindex)
		return why_fail(why, -EINVAL, REASON_INVALID,
				"the group and --from name two netdevs");
	if (ip_is_unspecified(address))
		return why_fail(why, -EINVAL, REASON_INVALID, "%s is not a specific address", text);
	*ifindex = scope ? scope : *ifindex;
	return 0;
}

static int read_group(const struct snapshot *map, const char *text, struct ip_address *group,
		      int32_t *ifindex, struct rdmamap_why *why)
{
	const int err = read_address(map, text, group, ifindex, why);

	if (err || ip_is_multicast(group))
		return err;
	return why_fail(why, -EINVAL, REASON_INVALID,
			"%s is not a group. Multicast groups are in 224.0.0.0/4 and ff00::/8.",
			text);
}

int mcast_find_path(struct mcast_path *path, const struct snapshot *map, const struct host *host,
		    const char *group, const char *from, struct rdmamap_why *why)
{
	const bool recorded = map->header->flags & SNAPSHOT_REPLAY;
	const struct eth_links links = { .context = (void *)host,
					 .read = read_recorded_link,
					 .members = list_recorded_members };
	const struct eth_map eth_map = { (void *)map, look_up, ask_why, recorded ? &links : NULL };
	struct sockaddr_storage destination, source;
	struct rdmamap_eth_request request = { .destination = (struct sockaddr *)&destination,
					       .flags = RDMAMAP_ETH_FRAME_OPTIONAL };
	struct ip_address address;

	*path = (struct mcast_path){ .recorded = recorded };

	int err = read_group(map, group, &path->group, &request.ifindex, why);

	if (!err && from)
		err = read_address(map, from, &address, &request.ifindex, why);
	if (err)
		return err;
	ip_to_sockaddr(&path->group, 0, 0, &destination);
	if (from) {
		ip_to_sockaddr(&address, 0, 0, &source);
		request.source = (struct sockaddr *)&source;
	}
	err = eth_path_find(&eth_map, &request, &path->found);
	if (err)
		*why = path->found.why;
	if (err == -ENETUNREACH || err == -ENOTUNIQ)
		snprintf(why->message, sizeof(why->message), "%.400s Use --from ADDR%s.",
			 path->found.why.message, err == -ENOTUNIQ ? "%NETDEV" : "");
	return err;
}

int mcast_check_active(const struct mcast_path *path, const struct snapshot *map,
		       struct rdmamap_why *why)
{
	const struct rdmamap_answer *answer = &path->found.answer;
	const struct lookup lookup = { .address = answer_address(answer),
				       .filter.ifindex = answer->ifindex };

	if (answer_is_active(answer))
		return 0;
	why_of_lookup(why, map, &lookup);
	return -ENETDOWN;
}

int mcast_check_ud(const struct mcast_path *path, struct rdmamap_why *why)
{
	const struct rdmamap_answer *answer = &path->found.answer;
	const char *group = IP_TEXT(&path->group), *device = TEXT_SHOWN(answer->device);

	if (answer->transport == RDMAMAP_TRANSPORT_IWARP)
		return why_fail(why, -EOPNOTSUPP, REASON_NO_MULTICAST,
				"The kernel cannot join %s on %s: iWARP has no multicast. "
				"Use a RoCE or InfiniBand port, or a UDP socket.",
				group, device);
	if (answer_is_active(answer) && answer->rdma_mtu <= 0)
		return why_fail(why, -EMEDIUMTYPE, REASON_NO_UD,
				"The MTU of %s is unknown, because the program that made the map "
				"could not open the device or has no provider for it.",
				device);
	return rdmamap_eth_check_payload(&path->found.path, RDMAMAP_ETH_UD_MESSAGE, 0, why);
}

static bool has_net_raw(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[CAP_TO_INDEX(CAP_NET_RAW)].effective & CAP_TO_MASK(CAP_NET_RAW));
}

static int try_raw_queue_pair(struct ibv_context *context)
{
	static const struct queue_pair_shape shape = { .type = IBV_QPT_RAW_PACKET,
						       .send_depth = 1,
						       .receive_depth = 1 };
	struct queue_pair pair = { 0 };
	const int err = queue_pair_create(&pair, context, &shape);

	queue_pair_close(&pair);
	return err;
}

/*
 * The kernel checks CAP_NET_RAW before it asks the driver, so EPERM says nothing about the device.
 */
static void judge_raw(struct mcast_raw *raw, const char *device, int err)
{
	if (!err) {
		raw->device = raw->user = 1;
		explain(raw, "A trial queue pair was created on %s.", device);
	} else if (err == -EPERM) {
		raw->user = 0;
		explain(raw, "This user lacks CAP_NET_RAW for %s. Try again with that capability.",
			device);
	} else if (err == -EOPNOTSUPP || err == -EINVAL || err == -ENOSYS) {
		raw->device = 0;
		explain(raw,
			"The driver of %s does not support raw packet queue pairs. Use UD, or a "
			"packet socket.",
			device);
	} else {
		explain(raw, "Cannot create a trial queue pair on %s: %s.", device, strerror(-err));
	}
}

static void try_raw_on(struct mcast_raw *raw, const char *name, int32_t index)
{
	struct ibv_context *context;
	const int err = verbs_open(index, &context);

	if (!context) {
		if (err != VERBS_NO_PROVIDER)
			raw->user = 0;
		explain(raw, "Cannot open %s: %s. Check its provider and /dev/infiniband.",
			TEXT_SHOWN(name), verbs_strerror(err));
		return;
	}
	judge_raw(raw, TEXT_SHOWN(name), try_raw_queue_pair(context));
	ibv_close_device(context);
}

static void probe_raw(struct mcast_raw *raw, const struct rdmamap_answer *answer, bool recorded)
{
	*raw = (struct mcast_raw){ .device = -1, .user = recorded ? -1 : has_net_raw() };
	if (!answer->device[0]) {
		raw->device = 0;
		explain(raw, "There is no RDMA device. Use a packet socket.");
	} else if (answer->transport == RDMAMAP_TRANSPORT_IB) {
		raw->device = 0;
		explain(raw, "An InfiniBand port carries no Ethernet frames. Use UD.");
	} else if (recorded) {
		explain(raw, "A recording does not show this. Run the command on the host itself.");
	} else {
		try_raw_on(raw, answer->device, answer->ibdev_index);
	}
}

static bool has_frame(const struct mcast_path *path)
{
	return path->found.path.max_frame_payload >= 0;
}

void mcast_describe(const struct mcast_path *path, struct mcast_facts *facts)
{
	static const uint8_t no_gid[GID_BYTES];
	const struct rdmamap_answer *answer = &path->found.answer;
	const struct rdmamap_eth_path *eth = &path->found.path;
	uint8_t mac[RDMAMAP_ETH_MAC_BYTES];

	*facts = (struct mcast_facts){ .has_frame = has_frame(path) };
	facts->tag_count = facts->has_frame ? eth->tag_count : answer->vlan_count;
	eth_group_mac(&path->group, mac);
	if (answer->mac_len == RDMAMAP_ETH_MAC_BYTES)
		mac_format(mac, sizeof(mac), facts->group_mac);
	if (memcmp(eth->group_gid, no_gid, GID_BYTES) != 0)
		gid_format(eth->group_gid, facts->group_gid);
	if (mcast_check_ud(path, &facts->no_ud) == 0 && path->group.family == AF_INET6 &&
	    answer->gid_type == RDMAMAP_GID_ROCE_V2)
		why_set(&facts->no_ud, REASON_NO_MULTICAST, MCAST_NO_IPV6, IP_TEXT(&path->group),
			TEXT_SHOWN(answer->device));
	probe_raw(&facts->raw, answer, path->recorded);
}

/* A path with no frame has no tags, but the map may still know the VLAN ids. */
struct rdmamap_eth_tag mcast_tag(const struct mcast_path *path, uint32_t index)
{
	if (!has_frame(path))
		return (struct rdmamap_eth_tag){ .id = path->found.answer.vlans[index] };

	const struct rdmamap_eth_tag *tag = &path->found.path.tags[index];

	return path->recorded ? (struct rdmamap_eth_tag){ .id = tag->id } : *tag;
}
