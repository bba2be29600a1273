/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads the IPv4 and IPv6 addresses from rtnetlink. It parses attributes directly, because
 * libnl-route's objects would slow every scan.
 */
#include "kernel/listing.h"
#include "scan/parts.h"

static struct ip_address read_ip(int32_t family, const struct nlattr *attribute)
{
	if (!attribute)
		return (struct ip_address){ 0 };
	return ip_from_attribute(family, nla_data(attribute), (size_t)nla_len(attribute));
}

static int parse_address(struct nlmsghdr *message, void *item)
{
	struct host_address *address = item;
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

	*address = (struct host_address){
		.ifindex = (int32_t)header->ifa_index,
		.address = near,
		.prefix_len = header->ifa_prefixlen,
		.probe_device = -1,
		.probe_port = -1,
		.secondary = header->ifa_flags & IFA_F_SECONDARY,
		.deprecated = header->ifa_flags & IFA_F_DEPRECATED,
		.tentative = (header->ifa_flags & (IFA_F_TENTATIVE | IFA_F_OPTIMISTIC)) ==
			     IFA_F_TENTATIVE,
		.duplicate = header->ifa_flags & IFA_F_DADFAILED,
	};
	if (!ip_equal(&near, &far))
		address->peer = far;
	NETLINK_TEXT(address->label, attributes[IFA_LABEL]);
	return near.family != 0;
}

static int compare_addresses(const void *left, const void *right)
{
	const struct host_address *a = left;
	const struct host_address *b = right;

	if (a->ifindex != b->ifindex)
		return COMPARE(a->ifindex, b->ifindex);

	int order = memcmp(&a->address, &b->address, sizeof(a->address));

	if (!order)
		order = memcmp(&a->peer, &b->peer, sizeof(a->peer));
	return order ? order : COMPARE(a->prefix_len, b->prefix_len);
}

static size_t part_of(const struct nlmsghdr *message)
{
	return nlmsg_datalen(message) > 0 &&
	       ((const struct ifaddrmsg *)nlmsg_data(message))->ifa_family != AF_INET;
}

static const struct listing_type address_type = { .item_size = sizeof(struct host_address),
						  .parse = parse_address,
						  .compare = compare_addresses,
						  .part_of = part_of };

/* Replaces the addresses of @ifindex, or all if that is 0, and puts the new ones last. */
static int read_netdev(struct scanner *scanner, struct host *host, int32_t ifindex)
{
	const struct ifaddrmsg body = { .ifa_family = AF_UNSPEC, .ifa_index = (uint32_t)ifindex };
	const struct netlink_request request = { .type = RTM_GETADDR,
						 .body = &body,
						 .body_size = sizeof(body) };
	struct listing listing = { .type = &address_type };
	int err = listing_read(&listing, &scanner->route, request, ifindex != 0);
	const struct host_address *found = (const struct host_address *)listing.items;

	scanner->interrupted_dumps += listing.interruptions;
	if (err == -ENODEV)
		err = 0;
	/* Give the old addresses ifindex 0, so that put_in_order() drops them. */
	ARRAY_FOR_EACH(old, host->addresses)
		if (!err && (!ifindex || old->ifindex == ifindex))
			old->ifindex = 0;
	for (size_t i = 0; !err && i < listing.count; i++)
		if (!ifindex || found[i].ifindex == ifindex)
			err = ARRAY_APPEND(host->addresses, found[i]);
	listing_free(&listing);
	return err;
}

/* Returns an address's sort position: IPv4 first, and then by netdev. It is 0 with no netdev. */
static size_t place_of(const struct host *host, const struct host_address *address)
{
	const struct host_link *link =
		address->ifindex ? host_find_link(host, address->ifindex) : NULL;

	if (!link)
		return 0;
	return 1 + (size_t)(link - host->links.items) +
	       (address->address.family == AF_INET6 ? host->links.count : 0);
}

/* Sorts the addresses. Within a netdev they keep the kernel's order, which breaks ties later. */
static int put_in_order(struct host *host)
{
	const size_t places = 2 * host->links.count + 1;
	size_t *starts = calloc(places + 1, sizeof(*starts));

	if (!starts)
		return -ENOMEM;
	ARRAY_FOR_EACH(address, host->addresses)
		starts[place_of(host, address) + 1]++;
	starts[1] = 0;
	for (size_t place = 2; place <= places; place++)
		starts[place] += starts[place - 1];

	const size_t count = starts[places];
	struct host_address *ordered = reallocarray(NULL, count + 1, sizeof(*ordered));

	if (ordered) {
		ARRAY_FOR_EACH(address, host->addresses) {
			const size_t place = place_of(host, address);

			if (place)
				ordered[starts[place]++] = *address;
		}
		free(host->addresses.items);
		host->addresses.items = ordered;
		host->addresses.count = host->addresses.capacity = count;
	}
	free(starts);
	return ordered ? 0 : -ENOMEM;
}

int scan_addresses(struct scanner *scanner, struct host *host)
{
	struct ifindex_set *stale = &scanner->stale_addresses;
	int err = 0;

	if (!stale->all && !stale->count)
		return 0;
	if (stale->all) {
		err = read_netdev(scanner, host, 0);
		if (!err)
			*stale = (struct ifindex_set){ 0 };
	}
	for (uint32_t i = stale->count; !stale->all && i-- > 0 && (!err || err == -EAGAIN);) {
		const int result = read_netdev(scanner, host, stale->items[i]);

		if (result)
			err = result;
		else
			stale->items[i] = stale->items[--stale->count];
	}
	if (put_in_order(host) == 0)
		return err;
	stale->all = true;
	return -ENOMEM;
}
