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

/* Returns the position of the first address whose place is not before that of @address. */
static size_t find_place(const host_address_list *addresses, const struct host_address *address)
{
	size_t low = 0;
	size_t high = addresses->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (host_address_place(&addresses->items[middle]) < host_address_place(address))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void remove_addresses(host_address_list *addresses, int32_t ifindex, int32_t family)
{
	const size_t start =
		find_place(addresses, &(const struct host_address){ .ifindex = ifindex,
								    .address.family = family });
	size_t end = start;

	while (end < addresses->count && addresses->items[end].ifindex == ifindex &&
	       addresses->items[end].address.family == family)
		end++;
	if (end > start)
		memmove(addresses->items + start, addresses->items + end,
			(addresses->count - end) * sizeof(*addresses->items));
	addresses->count -= end - start;
}

/*
 * Returns an address's sort position, in the order of host_address_place(). It is 0 with no netdev.
 */
static size_t bin_of(const struct host *host, const struct host_address *address, int32_t ifindex)
{
	const struct host_link *link = !ifindex || address->ifindex == ifindex
					       ? host_find_link(host, address->ifindex)
					       : NULL;

	if (!link)
		return 0;
	return 1 + (size_t)(link - host->links.items) +
	       (address->address.family == AF_INET6 ? host->links.count : 0);
}

/*
 * Fills @ordered with the listed addresses of @ifindex, or of all known netdevs if that is 0.
 * Within a netdev they keep the kernel's order, which breaks ties later.
 */
static int put_in_order(host_address_list *ordered, const struct host *host,
			const struct listing *listing, int32_t ifindex)
{
	const struct host_address *found = (const struct host_address *)listing->items;
	const size_t bins = 2 * host->links.count + 1;
	size_t *starts = calloc(bins + 1, sizeof(*starts));

	if (!starts)
		return -ENOMEM;
	for (size_t i = 0; i < listing->count; i++)
		starts[bin_of(host, &found[i], ifindex) + 1]++;
	starts[1] = 0;
	for (size_t bin = 2; bin <= bins; bin++)
		starts[bin] += starts[bin - 1];
	ordered->count = ordered->capacity = starts[bins];
	ordered->items = reallocarray(NULL, ordered->count + 1, sizeof(*ordered->items));
	for (size_t i = 0; ordered->items && i < listing->count; i++) {
		const size_t bin = bin_of(host, &found[i], ifindex);

		if (bin)
			ordered->items[starts[bin]++] = found[i];
	}
	free(starts);
	return ordered->items ? 0 : -ENOMEM;
}

/* Replaces the addresses of @ifindex, or all if that is 0. */
static int read_netdev(struct scanner *scanner, struct host *host, int32_t ifindex)
{
	const struct ifaddrmsg body = { .ifa_family = AF_UNSPEC, .ifa_index = (uint32_t)ifindex };
	const struct netlink_request request = { .type = RTM_GETADDR,
						 .body = &body,
						 .body_size = sizeof(body) };
	struct listing listing = { .type = &address_type };
	host_address_list found = { 0 };
	int err = listing_read(&listing, &scanner->route, request, ifindex != 0);

	scanner->interrupted_dumps += listing.interruptions;
	if (!err || err == -ENODEV)
		err = put_in_order(&found, host, &listing, ifindex);
	listing_free(&listing);
	if (err)
		return err;
	if (ifindex) {
		remove_addresses(&host->addresses, ifindex, AF_INET6);
		remove_addresses(&host->addresses, ifindex, AF_INET);
	} else {
		host->addresses.count = 0;
	}
	err = host_merge_addresses(host, &found);
	free(found.items);
	return err;
}

int scan_addresses(struct scanner *scanner, struct host *host)
{
	struct ifindex_set *stale = &scanner->stale_addresses;
	int err = 0;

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
	return err;
}
