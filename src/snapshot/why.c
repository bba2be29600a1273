/* SPDX-License-Identifier: BSD-2-Clause */
#include "snapshot/why.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/text.h"

/*
 * In a message, @s is the thing asked about and its place, @n the netdev, @l the port's netdev,
 * @p the port, @t its state and @k the P_Key.
 */
static const struct {
	const char *reason;
	const char *message;
} messages[] = {
	{ REASON_BACKUP, "@s reaches @p through @l, which is a backup member at present. "
			 "Use the active member's port." },
	{ REASON_PORT_DOWN, "@s needs port @p, whose state is @t. Check the cable and the switch "
			    "and, on InfiniBand, that a subnet manager runs." },
	{ REASON_NETDEV_DOWN, "@s is down, or a netdev between it and @p is. "
			      "Bring it up with: ip link set NETDEV up" },
	{ REASON_NO_CARRIER, "@s has no carrier, or a netdev between it and @p has none. "
			     "Check the cable and the switch." },
	{ REASON_IWARP_STACKED,
	  "@s is stacked on the iWARP port @p, and rdma_cm does not bind it "
	  "there. Put the address on the port's own netdev or on a VLAN of it." },
	{ REASON_BIND_REFUSED, "@s is the netdev of the iWARP port @p, but rdma_cm does not bind "
			       "it there. Another device "
			       "may have the netdev or a VLAN of it; or its MAC has changed, and "
			       "the device must be made again." },
	{ REASON_SHADOWED,
	  "@s is not the only netdev with that address, and rdma_cm goes by another. "
	  "Remove it from the other; rdma-mapctl doctor names it." },
	{ REASON_NO_RDMA_CM, "@s is stacked on the iWARP port @p, and rdma_cm could not be asked "
			     "whether it binds there. Load rdma_ucm and give access to "
			     "/dev/infiniband/rdma_cm." },
	{ REASON_NO_PKEY, "@s is in partition @k, which port @p is not a member of. "
			  "Add the port to that partition in the subnet manager." },
	{ REASON_GID_AMBIGUOUS, "@s has a twin in another namespace, with the same address, name "
				"and ifindex, so its entry on @p cannot be told apart. "
				"Rename one of the two netdevs." },
	{ REASON_NO_ADDRESS, "@s has no IP address on port @p. "
			     "Add one with: ip address add ADDRESS/PREFIX dev NETDEV" },
	{ REASON_NO_RDMA_DEVICE, "@s is not stacked on any RDMA port. "
				 "Give this namespace a macvlan or a VF of an RDMA netdev." },
	{ REASON_NO_GID,
	  "@s is stacked on a RoCE port, whose GID table has no entry for the address. "
	  "If it was not added a moment ago, remove it and add it again." },
	{ REASON_GID_TABLE_FULL,
	  "@s got no GID, because the port's GID table is full. Remove unused "
	  "addresses and macvlans, then add this address again." },
	{ REASON_TENTATIVE, "@s has not finished duplicate address detection. "
			    "Wait a moment, and check that @n has a carrier." },
	{ REASON_DUPLICATE, "@s failed duplicate address detection: another host has the address. "
			    "Choose another one." },
	{ REASON_LOOPBACK, "@s is for loopback, and no RDMA port is behind that. "
			   "Use the address of an RDMA netdev." },
	{ REASON_EXCLUDED, "@s is left out by exclude-devices or exclude-netdevs. "
			   "See rdma-mapd.conf(5)." },
};

void why_set(struct rdmamap_why *why, const char *reason, const char *format, ...)
{
	va_list arguments;

	TEXT_COPY(why->reason, reason);
	va_start(arguments, format);
	vsnprintf(why->message, sizeof(why->message), format, arguments);
	va_end(arguments);
}

static int expand_subject(char *to, size_t size, const struct rdmamap_answer *answer, bool cause)
{
	if (!answer->address[0])
		return snprintf(to, size, "%s",
				answer->netdev[0] ? answer->netdev : answer->device);
	if (!cause)
		return snprintf(to, size, "%s on %s", answer->address, answer->netdev);
	return snprintf(to, size, "%s is on %s, which", answer->address, answer->netdev);
}

static int expand(char *to, size_t size, char code, const struct rdmamap_answer *answer)
{
	const bool about_address = strcmp(answer->reason, REASON_TENTATIVE) == 0 ||
				   strcmp(answer->reason, REASON_DUPLICATE) == 0 ||
				   strcmp(answer->reason, REASON_GID_TABLE_FULL) == 0 ||
				   strcmp(answer->reason, REASON_EXCLUDED) == 0;

	switch (code) {
	case 's':
		return expand_subject(to, size, answer, !about_address);
	case 'n':
		return snprintf(to, size, "%s", answer->netdev);
	case 'l':
		return snprintf(to, size, "%s", answer->lower_netdev);
	case 'p':
		return snprintf(to, size, "%s:%d", answer->device, answer->port);
	case 't':
		return snprintf(to, size, "%s", rdmamap_port_state_name(answer->port_state));
	default:
		return snprintf(to, size, "0x%04x", (unsigned int)answer->pkey);
	}
}

void why_of_answer(struct rdmamap_why *why, const struct rdmamap_answer *answer)
{
	/* A later daemon may give a reason that this library has no words for. */
	const char *from = "@s has no usable port. Ask rdma-mapctl explain.";
	size_t used = 0;

	for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
		if (strcmp(messages[i].reason, answer->reason) == 0)
			from = messages[i].message;
	memset(why, 0, sizeof(*why));
	TEXT_COPY(why->reason, answer->reason);
	for (; *from && used + 1 < sizeof(why->message); from++) {
		if (*from == '@')
			used += (size_t)expand(why->message + used, sizeof(why->message) - used,
					       *++from, answer);
		else
			why->message[used++] = *from;
	}
}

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
