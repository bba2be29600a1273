/* SPDX-License-Identifier: BSD-2-Clause */
#include "ulp/eth/stack.h"

#include <net/if_arp.h>
#include <stdlib.h>

#include "kernel/link_kind.h"
#include "ulp/eth/refuse.h"
#include "ulp/eth/wire.h"
#include "util/text.h"

/* The kernel nests 8 deep; more means that netdevs were restacked during the walk. */
#define MAX_DEPTH 16

#define no_frame(descent, reason, ...) why_fail(&(descent)->why, -EMEDIUMTYPE, reason, __VA_ARGS__)

/* One path down. It is copied where the stack branches. */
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

/* The members that lead to the RDMA port count, or else all, and they must agree. */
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
