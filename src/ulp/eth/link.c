/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads netdevs from the kernel, and follows a stack of them down to the wire. */
#include "ulp/eth/link.h"

#include <linux/if.h>
#include <linux/ipv6.h>
#include <net/if_arp.h>
#include <stdlib.h>

#include "kernel/link_kind.h"
#include "ulp/eth/frame.h"
#include "util/error.h"
#include "util/text.h"

#define DUMP_ATTEMPTS 8

/*
 * The kernel nests netdevs 8 deep at most. A deeper walk means that they were restacked meanwhile.
 */
#define MAX_DEPTH 16

#define no_frame(descent, reason, ...) why_fail(&(descent)->why, -EMEDIUMTYPE, reason, __VA_ARGS__)

/* Reading netdevs. */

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

/* A router advertisement or a sysctl may set the IPv6 MTU below the netdev's MTU. */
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

/* Following the stack. */

/* The state of one walk down the stack of netdevs. It is copied where the stack branches. */
struct descent {
	struct eth_stack stack;
	int32_t frame_mtu; /* of the netdev that stack.frame_ifindex names */
	int32_t depth;
	bool reached_port;
	int err;
	struct rdmamap_why why;
};

static int descend(const struct eth_stack_query *query, const struct eth_link *link,
		   struct descent *descent);

static const char *mode_of(const struct eth_link *link)
{
	if (link->filters_vlans)
		return " with VLAN filtering";
	return link->routes ? " in an L3 mode" : "";
}

static int check_link(const struct eth_link *link, uint32_t traits, struct descent *descent)
{
	const char *name = TEXT_SHOWN(link->name);

	if (link->type == ARPHRD_INFINIBAND)
		return no_frame(descent, REASON_IPOIB,
				"%s is IPoIB, which has no Ethernet frame. Use a UD queue pair.",
				name);
	if (link->type == ARPHRD_LOOPBACK)
		return no_frame(descent, REASON_LOOPBACK,
				"%s is the loopback netdev, which has no Ethernet frame. "
				"Use an address of an Ethernet netdev.",
				name);
	if ((traits & LINK_TUNNEL) || (link->type != ARPHRD_ETHER && link->kind[0]))
		return no_frame(descent, REASON_TUNNEL,
				"%s is a tunnel (%s), so a path through it has no Ethernet frame. "
				"Use an address below the tunnel, or a UDP socket.",
				name, link->kind);
	if (link->type != ARPHRD_ETHER)
		return no_frame(descent, REASON_NOT_ETHERNET,
				"%s has link type %u, so it has no Ethernet frame. "
				"Use an address of an Ethernet netdev.",
				name, link->type);
	if (!(traits & (LINK_PLAIN | LINK_TAGS)) || link->filters_vlans || link->routes)
		return no_frame(descent, REASON_UNKNOWN_FRAMING,
				"%s (%s%s) decides for itself what goes on the wire. "
				"Use an address on a NIC, or on a plain VLAN, macvlan or bond.",
				name, link->kind, mode_of(link));
	return 0;
}

static int descend_to(const struct eth_stack_query *query, int32_t ifindex, struct descent *descent)
{
	struct eth_link link;
	const int err =
		++descent->depth > MAX_DEPTH
			? -ELOOP
			: query->links.read(query->links.context, ifindex, query->priority, &link);

	if (err)
		return eth_failed(&descent->why, err, "Cannot read the netdev with ifindex %d",
				  ifindex);
	return descend(query, &link, descent);
}

static int add_tag(const struct eth_link *link, struct descent *descent)
{
	struct eth_stack *stack = &descent->stack;

	if (stack->tag_count == RDMAMAP_MAX_VLANS)
		return no_frame(descent, REASON_UNKNOWN_FRAMING,
				"More than %d VLANs are stacked on %s.", RDMAMAP_MAX_VLANS,
				TEXT_SHOWN(link->name));
	memmove(stack->tags + 1, stack->tags, stack->tag_count++ * sizeof(*stack->tags));
	stack->tags[0] = link->tag;
	stack->frame_ifindex = -1;
	return 0;
}

static int descend_to_parent(const struct eth_stack_query *query, const struct eth_link *link,
			     struct descent *descent)
{
	if (!link->parent_hidden)
		return descend_to(query, link->parent, descent);
	if (query->no_hidden_tags)
		return 0;
	return no_frame(descent, REASON_HIDDEN_PARENT,
			"The netdev below %s is in another namespace, so its VLAN tags cannot be "
			"read. If it adds none, a program can say so: RDMAMAP_ETH_NO_HIDDEN_TAGS.",
			TEXT_SHOWN(link->name));
}

static bool same_frame(const struct descent *a, const struct descent *b)
{
	return a->err == b->err && a->stack.tag_count == b->stack.tag_count &&
	       memcmp(a->stack.tags, b->stack.tags, sizeof(a->stack.tags)) == 0;
}

/*
 * Uses the members that lead to the RDMA port, or all members if none does. They must agree on the
 * frame.
 */
static int choose_member(const struct eth_stack_query *query, const struct eth_link *master,
			 const eth_ifindexes *members, struct descent *descent)
{
	const struct descent start = *descent;
	bool agreed = true;

	for (size_t i = 0; i < members->count; i++) {
		struct descent branch = start;

		branch.err = descend_to(query, members->items[i], &branch);
		if (i == 0 || branch.reached_port > descent->reached_port) {
			*descent = branch;
			agreed = true;
		} else if (branch.reached_port == descent->reached_port) {
			agreed = agreed && same_frame(&branch, descent);
		}
	}
	if (agreed)
		return descent->err;
	return no_frame(descent, REASON_UNKNOWN_FRAMING,
			"The members of %s differ in their VLAN tags or tunnels, so there is no "
			"one frame. Use an address on a NIC, or on a VLAN above it.",
			TEXT_SHOWN(master->name));
}

static int descend_to_members(const struct eth_stack_query *query, const struct eth_link *master,
			      struct descent *descent)
{
	eth_ifindexes members = { 0 };

	if (master->active_member)
		return descend_to(query, master->active_member, descent);

	int err = query->links.members(query->links.context, master->ifindex, &members);

	if (err)
		err = eth_failed(&descent->why, err, "Cannot list the members of %s",
				 TEXT_SHOWN(master->name));
	else
		err = choose_member(query, master, &members, descent);
	free(members.items);
	return err;
}

static int descend(const struct eth_stack_query *query, const struct eth_link *link,
		   struct descent *descent)
{
	const uint32_t traits = link_traits_of(link->kind);

	descent->reached_port |= strcmp(link->name, query->port_netdev) == 0;
	if (descent->stack.frame_ifindex < 0) {
		descent->stack.frame_ifindex = link->ifindex;
		descent->frame_mtu = link->mtu;
	}

	int err = check_link(link, traits, descent);

	if (!err && (traits & LINK_TAGS))
		err = add_tag(link, descent);
	if (err)
		return err;
	if (traits & LINK_HAS_MEMBERS)
		return descend_to_members(query, link, descent);
	return traits & LINK_ON_PARENT ? descend_to_parent(query, link, descent) : 0;
}

/* A netdev takes one outer 802.1Q tag beyond its MTU. Every other tag counts against it. */
static int32_t tagged_mtu(const struct descent *descent)
{
	const struct eth_stack *stack = &descent->stack;
	const bool one_free = stack->tag_count && stack->tags[0].protocol == RDMAMAP_ETH_8021Q;

	return descent->frame_mtu - WIRE_TAG_SIZE * (int32_t)(stack->tag_count - one_free);
}

int eth_stack_walk(const struct eth_stack_query *query, const struct eth_link *top,
		   struct eth_stack *stack, struct rdmamap_why *why)
{
	struct descent descent = { .stack.frame_ifindex = -1 };
	const int err = descend(query, top, &descent);

	if (err) {
		*why = descent.why;
		return err;
	}
	*stack = descent.stack;
	stack->mtu = tagged_mtu(&descent) < top->mtu ? tagged_mtu(&descent) : top->mtu;
	return 0;
}
