/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a complete list from netlink, even while the list is changing.
 *
 * The kernel fills each datagram of a dump in one go, and finds its place for the next one by
 * counting. So a change can lose or repeat entries only at a seam, which is the boundary between
 * two datagrams, or at the end, if the last datagram is full. A second dump with its seams
 * elsewhere shows what belongs there.
 */
#ifndef KERNEL_LISTING_H
#define KERNEL_LISTING_H

#include "kernel/netlink.h"
#include "util/array.h"

#define LISTING_PARTS 2

struct listing_type {
	size_t item_size;
	/* Fills in a zeroed item. Returns 1, 0 to skip the message, or a negative errno. */
	int (*parse)(struct nlmsghdr *message, void *item);
	/* Orders items by what identifies them. */
	int (*compare)(const void *a, const void *b);
	/*
	 * Optional: returns the part of the dump that a message is in, such as IPv4 or IPv6. The
	 * kernel restarts its count in each part.
	 */
	size_t (*part_of)(const struct nlmsghdr *message);
	/*
	 * Replaces parse for RDMA netlink, where one message holds many items in the attribute
	 * @table.
	 */
	int (*parse_entry)(const struct nlattr *entry, void *item);
	uint16_t table;
	/* Used with @table: true if no other item can exist between these two. */
	bool (*adjoin)(const void *before, const void *after);
};

/* To start, set the type and leave the other members zero. */
struct listing {
	const struct listing_type *type;
	char *items;
	size_t count;
	size_t capacity;
	ARRAY(size_t) seams; /* the position of each later datagram's first item */
	uint32_t interruptions;
	/* The last item ends a full datagram, so later ones may have been skipped. */
	bool may_be_cut;
};

void listing_free(struct listing *listing);

/*
 * Fills an empty @listing with every item that existed throughout the call, once each and in the
 * kernel's order. An item that came or went meanwhile may or may not be listed, and one that moved
 * may be listed last.
 *
 * Set @unflagged if the kernel never marks this dump as interrupted, as for a single netdev or for
 * RDMA netlink. Fails with -EAGAIN if the entries at the seams keep changing. Free the listing even
 * after a failure.
 */
int listing_read(struct listing *listing, struct nl_sock **socket, struct netlink_request request,
		 bool unflagged);

/*
 * Adds to @whole the items of @first, and those that it lost and @second has. Fails with -EAGAIN if
 * @second does not cover a seam or a doubtful end of @first.
 */
int listing_join(struct listing *whole, const struct listing *first, const struct listing *second);

#endif
