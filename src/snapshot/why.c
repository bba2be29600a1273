/* SPDX-License-Identifier: BSD-2-Clause */
#include "snapshot/why.h"

static void why_not_local(struct rdmamap_why *why, const struct snapshot *snapshot,
			  const struct ip_address *address)
{
	const struct lookup as_gid = { .filter.gid = address->bytes };

	if (ip_is_loopback(address))
		why_set(why, REASON_LOOPBACK,
			"%s is for loopback, and no RDMA port is behind that. "
			"Use the address of an RDMA netdev.",
			IP_TEXT(address));
	else if (address->family == AF_INET6 && lookup_anything(snapshot, &as_gid))
		why_set(why, REASON_NOT_LOCAL,
			"%s is not an address of this network namespace, but "
			"it is a GID. Look it up as one (--gid).",
			IP_TEXT(address));
	else
		why_set(why, REASON_NOT_LOCAL,
			"%s is not an address of this network namespace. For "
			"the port that reaches a peer, ask for the route to it.",
			IP_TEXT(address));
}

static bool lacks(const struct snapshot *snapshot, struct lookup part)
{
	return !lookup_anything(snapshot, &part);
}

/* Tries each part of the question alone, to name the one that finds nothing. */
static void why_nothing(struct rdmamap_why *why, const struct snapshot *snapshot,
			const struct lookup *lookup)
{
	const struct rdmamap_filter *filter = &lookup->filter;

	if (lookup->address.family &&
	    lacks(snapshot, (struct lookup){ .address = lookup->address }))
		why_not_local(why, snapshot, &lookup->address);
	else if (lookup->subnet.family &&
		 lacks(snapshot, (struct lookup){ .subnet = lookup->subnet,
						  .filter.prefix_len = filter->prefix_len }))
		why_set(why, REASON_NOT_LOCAL, "This network namespace has no address in %s/%d.",
			IP_TEXT(&lookup->subnet), filter->prefix_len);
	else if (filter->gid && lacks(snapshot, (struct lookup){ .filter.gid = filter->gid }))
		why_set(why, REASON_NOT_LOCAL, "No port has the GID %s for this network namespace.",
			GID_TEXT(filter->gid));
	else if (filter->mac &&
		 lacks(snapshot, (struct lookup){ .filter.mac = filter->mac,
						  .filter.mac_len = filter->mac_len }))
		why_set(why, REASON_NOT_LOCAL,
			"No netdev of this network namespace has the MAC %s.",
			MAC_TEXT(filter->mac, filter->mac_len));
	else if (filter->netdev &&
		 lacks(snapshot, (struct lookup){ .filter.netdev = filter->netdev }))
		why_set(why, REASON_NOT_FOUND, "This network namespace has no netdev %s.",
			filter->netdev);
	else if (filter->label && lacks(snapshot, (struct lookup){ .filter.label = filter->label }))
		why_set(why, REASON_NOT_FOUND, "No address has the label %s.", filter->label);
	else if (filter->device &&
		 lacks(snapshot, (struct lookup){ .filter.device = filter->device }))
		why_set(why, REASON_NOT_FOUND, "There is no RDMA device %s.", filter->device);
	else if (filter->device && lacks(snapshot, (struct lookup){ .filter.device = filter->device,
								    .filter.port = filter->port }))
		why_set(why, REASON_NOT_FOUND, "%s has no port %d.", filter->device, filter->port);
	else
		why_set(why, REASON_NO_MATCH,
			"No answer meets all the conditions. "
			"Leave out a filter to see what there is.");
}

/* The row that says why an address has no port at all, which a condition on ports would hide. */
static const struct rdmamap_answer *find_unmapped(const struct snapshot *snapshot,
						  const struct lookup *lookup)
{
	const struct lookup bare = { .address = lookup->address,
				     .scope = lookup->scope,
				     .filter.netdev = lookup->filter.netdev };
	const struct rdmamap_answer *answer =
		lookup->address.family ? lookup_anything(snapshot, &bare) : NULL;

	return answer && !answer->device[0] ? answer : NULL;
}

void why_of_lookup(struct rdmamap_why *why, const struct snapshot *snapshot,
		   const struct lookup *lookup)
{
	const struct rdmamap_answer *answer = lookup_anything(snapshot, lookup);

	if (!answer)
		answer = find_unmapped(snapshot, lookup);
	if (answer)
		why_of_answer(why, answer);
	else
		why_nothing(why, snapshot, lookup);
}
