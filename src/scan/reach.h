/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Which netdevs and ports can have to do with each other. This only chooses what to read, so it may
 * say yes too often; the map says what is really stacked on what.
 */
#ifndef SCAN_REACH_H
#define SCAN_REACH_H

#include "scan/scanner.h"

/*
 * For each of the host's links, whether it is stacked together with a port of that transport, or
 * of any if that is 0. From malloc(), or NULL.
 */
bool *reach_find_links(const struct host *host, int32_t transport);

/* These return 0 or -ENOMEM. */

/* Makes stale the devices that a change of @netdevs can reach. */
int reach_mark_devices(struct scanner *scanner, const struct host *host,
		       const struct ifindex_set *netdevs);
int reach_list_near_ports(struct scanner *scanner, const struct host *host);

#endif
