/* SPDX-License-Identifier: BSD-2-Clause */
#include "ulp/eth/link.h"

#include <linux/if.h>
#include <linux/ipv6.h>

#include "util/error.h"

#define DUMP_ATTEMPTS 8

static uint8_t egress_priority(struct rtnl_span mappings, uint32_t priority)
{
	struct ifla_vlan_qos_mapping mapping;
	uint16_t type;

	for (struct rtnl_span one = rtnl_next(&mappings, &type); one.data;
	     one = rtnl_next(&mappings, &type)) {
		if (type != IFLA_VLAN_QOS_MAPPING || one.length != sizeof(mapping))
			continue;
		memcpy(&mapping, one.data, sizeof(mapping));
		if (mapping.from == priority)
			return mapping.to & 7;
	}
	return 0;
}

static void read_tag(struct rdmamap_eth_tag *tag, struct rtnl_span data, uint32_t priority)
{
	uint16_t protocol = htons(RDMAMAP_ETH_8021Q);

	rtnl_copy(data, IFLA_VLAN_ID, &tag->id, sizeof(tag->id));
	rtnl_copy(data, IFLA_VLAN_PROTOCOL, &protocol, sizeof(protocol));
	tag->protocol = ntohs(protocol);
	tag->priority = egress_priority(rtnl_find(data, IFLA_VLAN_EGRESS_QOS), priority);
}

static void read_kind(struct eth_link *link, struct rtnl_span info, uint32_t priority)
{
	const struct rtnl_span data = rtnl_find(info, IFLA_INFO_DATA);
	uint16_t mode = IPVLAN_MODE_L2;
	uint8_t filtering = 0;

	rtnl_copy(info, IFLA_INFO_KIND, link->kind, sizeof(link->kind) - 1);
	if (strcmp(link->kind, "vlan") == 0)
		read_tag(&link->tag, data, priority);
	else if (strcmp(link->kind, "bond") == 0)
		link->active_member = (int32_t)rtnl_find_u32(data, IFLA_BOND_ACTIVE_SLAVE, 0);
	else if (strcmp(link->kind, "bridge") == 0)
		rtnl_copy(data, IFLA_BR_VLAN_FILTERING, &filtering, sizeof(filtering));
	else if (strcmp(link->kind, "ipvlan") == 0 || strcmp(link->kind, "ipvtap") == 0)
		rtnl_copy(data, IFLA_IPVLAN_MODE, &mode, sizeof(mode));
	link->filters_vlans = filtering;
	link->routes = mode != IPVLAN_MODE_L2;
}

/* A router advertisement or a sysctl may set this below the netdev's MTU. */
static int32_t read_ipv6_mtu(struct rtnl_span attributes)
{
	const struct rtnl_span ipv6 = rtnl_find(rtnl_find(attributes, IFLA_AF_SPEC), AF_INET6);
	const struct rtnl_span settings = rtnl_find(ipv6, IFLA_INET6_CONF);
	int32_t mtu = 0;

	if (settings.length >= (DEVCONF_MTU6 + 1) * sizeof(mtu))
		memcpy(&mtu, settings.data + DEVCONF_MTU6 * sizeof(mtu), sizeof(mtu));
	return mtu;
}

static void read_attributes(struct eth_link *link, struct rtnl_span attributes, uint32_t priority)
{
	link->parent = (int32_t)rtnl_find_u32(attributes, IFLA_LINK, 0);
	link->parent_hidden = rtnl_find(attributes, IFLA_LINK_NETNSID).data != NULL;
	link->mtu = (int32_t)rtnl_find_u32(attributes, IFLA_MTU, 0);
	link->ipv6_mtu = read_ipv6_mtu(attributes);
	link->mac.length = rtnl_copy(attributes, IFLA_ADDRESS, link->mac.bytes, MAC_MAX_BYTES);
	link->broadcast.length =
		rtnl_copy(attributes, IFLA_BROADCAST, link->broadcast.bytes, MAC_MAX_BYTES);
	rtnl_copy(attributes, IFLA_IFNAME, link->name, sizeof(link->name));
	read_kind(link, rtnl_find(attributes, IFLA_LINKINFO), priority);
}

static void start_request(struct rtnl_request *request, int32_t ifindex)
{
	const struct ifinfomsg body = { .ifi_index = ifindex };
	const uint32_t mask = RTEXT_FILTER_SKIP_STATS;

	rtnl_request_start(request, RTM_GETLINK, &body, sizeof(body));
	rtnl_request_add(request, IFLA_EXT_MASK, &mask, sizeof(mask));
}

static int read_link(void *rtnl, int32_t ifindex, uint32_t priority, struct eth_link *link)
{
	struct rtnl_request request;
	struct rtnl_reply reply;
	struct ifinfomsg body;

	start_request(&request, ifindex);

	const int err = rtnl_ask(rtnl, &request, &reply, sizeof(body));

	if (err)
		return err;
	memcpy(&body, reply.bytes + NLMSG_HDRLEN, sizeof(body));
	*link = (struct eth_link){ .ifindex = ifindex,
				   .type = body.ifi_type,
				   .up = body.ifi_flags & IFF_UP,
				   .carrier = body.ifi_flags & IFF_LOWER_UP };
	read_attributes(link, rtnl_attributes(&reply, sizeof(body)), priority);
	return 0;
}

struct dump {
	eth_ifindexes *members;
	bool interrupted;
	bool done;
};

static int take_message(struct dump *dump, const struct nlmsghdr *message)
{
	const struct ifinfomsg *body = NLMSG_DATA(message);
	int32_t code = 0;

	dump->interrupted |= (message->nlmsg_flags & NLM_F_DUMP_INTR) != 0;
	if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR) {
		if (message->nlmsg_len >= NLMSG_LENGTH(sizeof(code)))
			memcpy(&code, NLMSG_DATA(message), sizeof(code));
		dump->done = true;
		return code < 0 ? code : 0;
	}
	if (message->nlmsg_len < NLMSG_LENGTH(sizeof(*body)))
		return -EPROTO;
	return ARRAY_APPEND(*dump->members, body->ifi_index);
}

static int receive_part(const struct rtnl *rtnl, struct dump *dump)
{
	struct rtnl_reply reply;
	ssize_t left = recv(rtnl->fd, reply.bytes, sizeof(reply.bytes), MSG_DONTWAIT | MSG_TRUNC);
	int err = 0;

	if (left < 0)
		return negative_errno();
	if ((size_t)left > sizeof(reply.bytes))
		return -EMSGSIZE;
	for (const struct nlmsghdr *message = &reply.header; !err && NLMSG_OK(message, left);
	     message = NLMSG_NEXT(message, left))
		if (message->nlmsg_seq == rtnl->sequence)
			err = take_message(dump, message);
	return err;
}

static int dump_members(struct rtnl *rtnl, int32_t master, struct dump *dump)
{
	struct rtnl_request request;
	int err = 0;

	start_request(&request, 0);
	rtnl_request_add(&request, IFLA_MASTER, &master, sizeof(master));
	request.header.nlmsg_flags |= NLM_F_DUMP;
	request.header.nlmsg_seq = ++rtnl->sequence;
	if (send(rtnl->fd, request.bytes, request.header.nlmsg_len, MSG_NOSIGNAL) < 0)
		return negative_errno();
	while (!err && !dump->done)
		err = receive_part(rtnl, dump);
	return err;
}

static int list_members(void *rtnl, int32_t master, eth_ifindexes *members)
{
	for (int attempt = 0; attempt < DUMP_ATTEMPTS; attempt++) {
		struct dump dump = { .members = members };

		members->count = 0;

		const int err = dump_members(rtnl, master, &dump);

		if (err || !dump.interrupted)
			return err;
	}
	return -EAGAIN;
}

struct eth_links eth_links_of_kernel(struct rtnl *rtnl)
{
	return (struct eth_links){ .context = rtnl, .read = read_link, .members = list_members };
}
