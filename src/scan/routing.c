/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the routing rules and the routes from rtnetlink. */
#include <netlink/route/route.h>
#include <netlink/route/rule.h>
#include <sys/param.h>

#include "kernel/netlink.h"
#include "scan/parts.h"
#include "util/text.h"

/* Routes are limited for each netdev, because a host that runs BGP can have a million. */
#define MAX_ROUTES_OF_NETDEV 32

static struct ip_address address_of(const struct nl_addr *address)
{
	return address ? ip_from_attribute(nl_addr_get_family(address),
					   nl_addr_get_binary_addr(address),
					   nl_addr_get_len(address))
		       : (struct ip_address){ 0 };
}

static int add_rule(struct nl_object *object, void *context)
{
	struct rtnl_rule *from = (struct rtnl_rule *)object;
	const struct nl_addr *source = rtnl_rule_get_src(from);
	struct host *host = context;
	struct host_rule rule = {
		.family = rtnl_rule_get_family(from),
		.priority = (int32_t)MIN(rtnl_rule_get_prio(from), INT32_MAX),
		.table = (int32_t)MIN(rtnl_rule_get_table(from), INT32_MAX),
	};

	if (source) {
		rule.source = address_of(source);
		rule.source_len = (int32_t)nl_addr_get_prefixlen(source);
	}
	if (rtnl_rule_get_oif(from))
		TEXT_COPY(rule.oif, rtnl_rule_get_oif(from));
	return ARRAY_APPEND(host->rules, rule);
}

int scan_rules(struct host *host)
{
	const struct fib_rule_hdr body = { .family = AF_UNSPEC };
	const struct netlink_request request = { .type = RTM_GETRULE,
						 .body = &body,
						 .body_size = sizeof(body) };
	struct nl_sock *socket = NULL;

	host->rules.count = 0;

	const int err = netlink_dump_objects(&socket, &request, add_rule, host);

	netlink_close(&socket);
	return err == -EOPNOTSUPP ? 0 : err;
}

struct route_dump {
	struct host *host;
	uint32_t *counts; /* two for each link: its direct routes, and those through a gateway */
	struct host_route route;
	int err;
};

static void add_hop(struct rtnl_nexthop *hop, void *context)
{
	struct route_dump *dump = context;
	struct host_route route = dump->route;
	const struct nl_addr *gateway = rtnl_route_nh_get_gateway(hop);
	const struct host_link *link = host_find_link(dump->host, rtnl_route_nh_get_ifindex(hop));

	if (!link || dump->err)
		return;
	route.ifindex = link->ifindex;
	route.gateway = address_of(gateway ? gateway : rtnl_route_nh_get_via(hop));

	uint32_t *count =
		&dump->counts[2 * (link - dump->host->links.items) + (route.gateway.family != 0)];

	if (!route.prefix_len || (*count)++ < MAX_ROUTES_OF_NETDEV)
		dump->err = ARRAY_APPEND(dump->host->routes, route);
}

static int add_route(struct nl_object *object, void *context)
{
	struct rtnl_route *from = (struct rtnl_route *)object;
	const struct nl_addr *destination = rtnl_route_get_dst(from);
	const int32_t family = rtnl_route_get_family(from);
	struct route_dump *dump = context;

	if (rtnl_route_get_type(from) != RTN_UNICAST ||
	    (rtnl_route_get_flags(from) & RTM_F_CLONED) ||
	    (family != AF_INET && family != AF_INET6))
		return 0;
	dump->route = (struct host_route){
		.table = (int32_t)MIN(rtnl_route_get_table(from), INT32_MAX),
		.destination = address_of(destination),
		.prefix_len = destination ? (int32_t)nl_addr_get_prefixlen(destination) : 0,
		.metric = (int32_t)MIN(rtnl_route_get_priority(from), INT32_MAX),
	};
	dump->route.destination.family = family;
	if (!ip_is_link_local(&dump->route.destination))
		rtnl_route_foreach_nexthop(from, add_hop, dump);
	return dump->err;
}

int scan_routes(struct host *host)
{
	const struct rtmsg body = { .rtm_family = AF_UNSPEC };
	const struct netlink_request request = { .type = RTM_GETROUTE,
						 .body = &body,
						 .body_size = sizeof(body) };
	struct route_dump dump = { .host = host,
				   .counts = calloc(2 * host->links.count + 1, sizeof(uint32_t)) };
	struct nl_sock *socket = NULL;

	host->routes.count = 0;

	const int err =
		dump.counts ? netlink_dump_objects(&socket, &request, add_route, &dump) : -ENOMEM;

	netlink_close(&socket);
	free(dump.counts);
	host->has_routes = !err;
	return err;
}
