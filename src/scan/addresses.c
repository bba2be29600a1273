/* SPDX-License-Identifier: BSD-2-Clause */
/* IPv4 and IPv6 addresses, in the kernel's order. libnl-route's objects would slow each scan. */
#include "kernel/netlink.h"
#include "scan/parts.h"

static struct ip_address read_ip(int32_t family, const struct nlattr *attribute)
{
	if (!attribute)
		return (struct ip_address){ 0 };
	return ip_from_attribute(family, nla_data(attribute), (size_t)nla_len(attribute));
}

static int add_address(struct nlmsghdr *message, void *context)
{
	struct host *host = context;
	const struct ifaddrmsg *header = nlmsg_data(message);
	struct nlattr *attributes[IFA_MAX + 1];

	if (nlmsg_parse(message, sizeof(*header), attributes, IFA_MAX, NULL) < 0)
		return -EPROTO;
	if (header->ifa_family != AF_INET && header->ifa_family != AF_INET6)
		return 0;

	/* IFA_ADDRESS is the far end if there is one, and only then does IPv6 send IFA_LOCAL. */
	const struct ip_address far = read_ip(header->ifa_family, attributes[IFA_ADDRESS]);
	const struct ip_address near =
		attributes[IFA_LOCAL] ? read_ip(header->ifa_family, attributes[IFA_LOCAL]) : far;
	struct host_address address = {
		.ifindex = (int32_t)header->ifa_index,
		.address = near,
		.prefix_len = header->ifa_prefixlen,
		.secondary = header->ifa_flags & IFA_F_SECONDARY,
		.deprecated = header->ifa_flags & IFA_F_DEPRECATED,
		.tentative = (header->ifa_flags & (IFA_F_TENTATIVE | IFA_F_OPTIMISTIC)) ==
			     IFA_F_TENTATIVE,
		.duplicate = header->ifa_flags & IFA_F_DADFAILED,
	};

	if (!ip_equal(&near, &far))
		address.peer = far;
	NETLINK_TEXT(address.label, attributes[IFA_LABEL]);
	return near.family ? ARRAY_APPEND(host->addresses, address) : 0;
}

int scan_addresses(struct scanner *scanner, struct host *host)
{
	const struct ifaddrmsg body = { .ifa_family = AF_UNSPEC };
	const struct netlink_request request = { .type = RTM_GETADDR,
						 .body = &body,
						 .body_size = sizeof(body) };

	host->addresses.count = 0;
	return netlink_dump(&scanner->route, NETLINK_ROUTE, &request, add_address, host);
}
