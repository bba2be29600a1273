/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Whole lists from netlink, however fast they change.
 *
 * The kernel fills each datagram of a dump in one go, and finds its place for the next by counting.
 * So a change can lose or repeat entries only at a seam between two datagrams, and a second dump
 * whose seams lie elsewhere shows what belongs there.
 */
#ifndef KERNEL_LISTING_H
#define KERNEL_LISTING_H

#include "kernel/netlink.h"
#include "util/array.h"

#define LISTING_PARTS 2

struct listing_type {
	size_t item_size;
	/* Fills in an item of zeros. Returns 1, 0 to leave the message out, or a negative errno. */
	int (*parse)(struct nlmsghdr *message, void *item);
	/* Orders items by what identifies them. */
	int (*compare)(const void *a, const void *b);
	/* Unless NULL: which part of the dump a message is in. The kernel counts anew in each. */
	size_t (*part_of)(const struct nlmsghdr *message);
	/* In place of parse, for RDMA netlink, where a message has its items in the attribute
	 * @table. */
	int (*parse_entry)(const struct nlattr *entry, void *item);
	uint16_t table;
	/* With a table: whether the kernel can have no item between these two. */
	bool (*adjoin)(const void *before, const void *after);
};

/* All zeros but for the type is an empty one. */
struct listing {
	const struct listing_type *type;
	char *items;
	size_t count;
	size_t capacity;
	ARRAY(size_t) seams; /* the position of each later datagram's first item */
	uint32_t interruptions;
};

void listing_free(struct listing *listing);

/*
 * Fills an empty @listing with all that was there throughout the call, once each and in the
 * kernel's order. What came or went meanwhile may be there or not. Say @unflagged of a dump that
 * the kernel never marks as interrupted: one of a single netdev, or of RDMA netlink. Fails with
 * -EAGAIN if the entries at the seams themselves keep changing. Free it either way.
 */
int listing_read(struct listing *listing, struct nl_sock **socket, struct netlink_request request,
		 bool unflagged);

/* Adds to @whole the items of @first, and those of @second that it lost; or -EAGAIN. */
int listing_join(struct listing *whole, const struct listing *first, const struct listing *second);

#endif
