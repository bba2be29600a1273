/* SPDX-License-Identifier: BSD-2-Clause */
/* IPv4 and IPv6 addresses, in the kernel's order. */
#include <netlink/route/addr.h>

#include "kernel/netlink.h"
#include "scan/parts.h"
#include "util/text.h"

static int add_address(struct nl_object *object, void *context)
{
	struct rtnl_addr *from = (struct rtnl_addr *)object;
	struct host *host = context;
	const uint32_t flags = rtnl_addr_get_flags(from);
	const struct ip_address peer = netlink_ip(rtnl_addr_get_peer(from));
	struct host_address address = {
		.ifindex = rtnl_addr_get_ifindex(from),
		.address = netlink_ip(rtnl_addr_get_local(from)),
		.prefix_len = rtnl_addr_get_prefixlen(from),
		.secondary = flags & IFA_F_SECONDARY,
		.deprecated = flags & IFA_F_DEPRECATED,
		.tentative = (flags & (IFA_F_TENTATIVE | IFA_F_OPTIMISTIC)) == IFA_F_TENTATIVE,
		.duplicate = flags & IFA_F_DADFAILED,
	};

	if (!ip_is_unspecified(&peer) && !ip_equal(&peer, &address.address))
		address.peer = peer;
	if (rtnl_addr_get_label(from))
		TEXT_COPY(address.label, rtnl_addr_get_label(from));
	return address.address.family ? ARRAY_APPEND(host->addresses, address) : 0;
}

int scan_addresses(struct scanner *scanner, struct host *host)
{
	const struct ifaddrmsg body = { .ifa_family = AF_UNSPEC };
	const struct netlink_request request = { .type = RTM_GETADDR,
						 .body = &body,
						 .body_size = sizeof(body) };

	host->addresses.count = 0;
	return netlink_dump_objects(&scanner->route, &request, add_address, host);
}
