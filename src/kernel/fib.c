/* SPDX-License-Identifier: BSD-2-Clause */
/* Asks the kernel for the route to a peer, and for the MAC of a neighbour. */
#include "kernel/fib.h"

#include <errno.h>
#include <linux/neighbour.h>
#include <string.h>

/* The states in which the kernel itself would send to the entry's MAC. */
#define USABLE_NEIGHBOUR \
	(NUD_PERMANENT | NUD_NOARP | NUD_REACHABLE | NUD_PROBE | NUD_STALE | NUD_DELAY)

static int ask(struct rtnl *rtnl, const struct fib_flow *flow, uint32_t flags,
	       struct rtnl_reply *reply)
{
	const size_t length = ip_length(&flow->peer);
	const struct rtmsg body = { .rtm_family = (uint8_t)flow->peer.family,
				    .rtm_dst_len = (uint8_t)(8 * length),
				    .rtm_src_len = (uint8_t)(flow->source.family ? 8 * length : 0),
				    .rtm_flags = flags };
	/* rdma_cm routes as user 0, whoever calls it. */
	const uint32_t user = 0;
	/*
	 * rdma_cm names no IP protocol. An IPv4 request that names none is taken as UDP and would
	 * match rules for UDP, so this one names ICMP.
	 */
	const uint8_t protocol = IPPROTO_ICMP;
	struct rtnl_request request;

	rtnl_request_start(&request, RTM_GETROUTE, &body, sizeof(body));
	rtnl_request_add(&request, RTA_DST, flow->peer.bytes, length);
	if (!flow->as_udp)
		rtnl_request_add(&request, RTA_UID, &user, sizeof(user));
	if (!flow->as_udp && flow->peer.family == AF_INET)
		rtnl_request_add(&request, RTA_IP_PROTO, &protocol, sizeof(protocol));
	if (flow->source.family)
		rtnl_request_add(&request, RTA_SRC, flow->source.bytes, length);
	if (flow->ifindex)
		rtnl_request_add(&request, RTA_OIF, &flow->ifindex, sizeof(flow->ifindex));
	return rtnl_ask(rtnl, &request, reply, sizeof(body));
}

static struct ip_address address_in(const uint8_t *data, size_t length)
{
	return ip_from_attribute(length == 4 ? AF_INET : AF_INET6, data, length);
}

int fib_ask(struct rtnl *rtnl, const struct fib_flow *flow, struct fib_route *route)
{
	struct rtnl_reply reply;
	const int err = ask(rtnl, flow, 0, &reply);

	if (err)
		return err;

	const struct rtmsg *body = NLMSG_DATA(&reply.header);
	struct rtnl_span attributes = rtnl_attributes(&reply, sizeof(*body));
	struct rtnl_span value;
	uint16_t type = 0;

	*route = (struct fib_route){ .source = flow->source, .type = body->rtm_type };
	while ((value = rtnl_next(&attributes, &type)).data) {
		if (type == RTA_OIF && value.length == sizeof(route->ifindex))
			memcpy(&route->ifindex, value.data, value.length);
		else if (type == RTA_PREFSRC && !flow->source.family)
			route->source = address_in(value.data, value.length);
		else if (type == RTA_METRICS)
			route->mtu = (int32_t)rtnl_find_u32(value, RTAX_MTU, 0);
		else if (type == RTA_GATEWAY)
			route->gateway = address_in(value.data, value.length);
		else if (type == RTA_VIA && value.length > sizeof(struct rtvia))
			route->gateway = address_in(value.data + sizeof(struct rtvia),
						    value.length - sizeof(struct rtvia));
	}
	return 0;
}

bool fib_has_entry(struct rtnl *rtnl, const struct fib_flow *flow)
{
	struct rtnl_reply reply;

	return ask(rtnl, flow, RTM_F_FIB_MATCH, &reply) == 0;
}

int fib_find_neighbour(struct rtnl *rtnl, int32_t ifindex, const struct ip_address *address,
		       struct mac_address *mac)
{
	const struct ndmsg body = { .ndm_family = (uint8_t)address->family,
				    .ndm_ifindex = ifindex };
	struct rtnl_request request;
	struct rtnl_reply reply;

	rtnl_request_start(&request, RTM_GETNEIGH, &body, sizeof(body));
	rtnl_request_add(&request, NDA_DST, address->bytes, ip_length(address));

	const int err = rtnl_ask(rtnl, &request, &reply, sizeof(body));
	const struct ndmsg *found = NLMSG_DATA(&reply.header);

	if (err)
		return err;
	if (!(found->ndm_state & USABLE_NEIGHBOUR))
		return found->ndm_state & NUD_FAILED ? -EHOSTDOWN : -EINPROGRESS;
	mac->length = rtnl_copy(rtnl_attributes(&reply, sizeof(body)), NDA_LLADDR, mac->bytes,
				sizeof(mac->bytes));
	return mac->length ? 0 : -ENOENT;
}
