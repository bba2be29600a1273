/* SPDX-License-Identifier: BSD-2-Clause */
#include "ulp/eth/route.h"

#include "ulp/eth/refuse.h"

/* Leaves @address alone unless @bytes is an address of @family. */
static void read_address(struct ip_address *address, int32_t family, struct rtnl_span bytes)
{
	const struct ip_address shape = { .family = family };

	if (bytes.data && bytes.length == ip_length(&shape))
		*address = ip_from_bytes(family, bytes.data);
}

/* An IPv4 route may have an IPv6 gateway (RFC 8950). */
static void read_via(struct ip_address *address, struct rtnl_span via)
{
	sa_family_t family;

	if (via.length <= sizeof(family))
		return;
	memcpy(&family, via.data, sizeof(family));
	read_address(address, family,
		     (struct rtnl_span){ via.data + sizeof(family), via.length - sizeof(family) });
}

static void read_route(const struct rtnl_reply *reply, const struct ip_address *destination,
		       struct eth_route *route)
{
	const struct rtnl_span attributes = rtnl_attributes(reply, sizeof(struct rtmsg));
	struct rtmsg body;

	memcpy(&body, reply->bytes + NLMSG_HDRLEN, sizeof(body));
	*route = (struct eth_route){
		.type = body.rtm_type,
		.ifindex = (int32_t)rtnl_find_u32(attributes, RTA_OIF, 0),
		.mtu = (int32_t)rtnl_find_u32(rtnl_find(attributes, RTA_METRICS), RTAX_MTU, 0),
		.next_hop = *destination,
	};
	read_address(&route->source, destination->family, rtnl_find(attributes, RTA_PREFSRC));
	read_address(&route->next_hop, destination->family, rtnl_find(attributes, RTA_GATEWAY));
	read_via(&route->next_hop, rtnl_find(attributes, RTA_VIA));
}

static int explain_failure(int err, const struct ip_address *destination,
			   const struct ip_address *source, struct rdmamap_why *why)
{
	/* These are also what unreachable, prohibit and blackhole routes answer. */
	if (err != -ENETUNREACH && err != -EHOSTUNREACH && err != -EACCES && err != -EINVAL)
		return eth_failed(why, err, "Cannot ask for the route to %s", IP_TEXT(destination));
	if (source->family)
		return eth_refuse(why, -ENETUNREACH, "no-route",
				  "There is no route from %s to %s. Add one.", IP_TEXT(source),
				  IP_TEXT(destination));
	return eth_refuse(why, -ENETUNREACH, "no-route",
			  "There is no route to %s. Add one, or name the source address.",
			  IP_TEXT(destination));
}

int eth_route_get(struct rtnl *rtnl, const struct ip_address *destination,
		  const struct ip_address *source, int32_t ifindex, struct eth_route *route,
		  struct rdmamap_why *why)
{
	const struct rtmsg body = { .rtm_family = (uint8_t)destination->family,
				    .rtm_dst_len = (uint8_t)(8 * ip_length(destination)),
				    .rtm_src_len = (uint8_t)(8 * ip_length(source)) };
	struct rtnl_request request;
	struct rtnl_reply reply;

	rtnl_request_start(&request, RTM_GETROUTE, &body, sizeof(body));
	rtnl_request_add(&request, RTA_DST, destination->bytes, ip_length(destination));
	if (source->family)
		rtnl_request_add(&request, RTA_SRC, source->bytes, ip_length(source));
	if (ifindex)
		rtnl_request_add(&request, RTA_OIF, &ifindex, sizeof(ifindex));

	const int err = rtnl_ask(rtnl, &request, &reply, sizeof(body));

	if (err)
		return explain_failure(err, destination, source, why);
	read_route(&reply, destination, route);
	return 0;
}
