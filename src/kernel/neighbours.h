/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tells how full the kernel's neighbour tables are. IPv4 and IPv6 each have one table, which all
 * network namespaces share. Reading needs no privilege, and works even where /proc/sys does not
 * show the limits.
 *
 * *@socket may be NULL at first; close it with netlink_close(). Failures are negative errno values.
 */
#ifndef KERNEL_NEIGHBOURS_H
#define KERNEL_NEIGHBOURS_H

#include "kernel/netlink.h"
#include "util/address.h"

struct neighbour_table {
	int64_t entries;    /* in all namespaces */
	int64_t limit;	    /* gc_thresh3 */
	int64_t soft_limit; /* gc_thresh2 */
	int64_t lifetime;   /* how long an unused entry stays by default, in nanoseconds */
	uint64_t overflows; /* how often the kernel failed to make an entry */
	/*
	 * The kernel collects idle entries when it adds one, if the table is at its soft limit and
	 * the last collection was over five seconds ago. Static entries do not count towards the
	 * limit.
	 */
	uint64_t collections;
	bool is_collection_due;
};

int neighbours_read_table(struct nl_sock **socket, int32_t family, struct neighbour_table *table);

enum neighbour_kind {
	NEIGHBOUR_ABSENT,
	NEIGHBOUR_IDLE,	  /* the kernel evicts it when it needs the room */
	NEIGHBOUR_BUSY,	  /* it is reachable, being resolved, or was so a moment ago */
	NEIGHBOUR_STATIC, /* it does not count against the limit */
};

/* Classifies the entry for @address. An entry that cannot be read counts as absent. */
enum neighbour_kind neighbours_find(struct nl_sock **socket, int32_t ifindex,
				    const struct ip_address *address);

/* Counts of entries. The kernel shows only those of this namespace. */
struct neighbour_census {
	int64_t idle;
	int64_t busy;
	int64_t exempt; /* static entries */
	/*
	 * The entries that will appear soon. Five seconds after an IPv6 neighbour first answers, it
	 * probes this host from its link-local address, and that takes a second entry.
	 */
	int64_t expected;
};

int neighbours_count(struct nl_sock **socket, int32_t family, struct neighbour_census *census);

#endif
