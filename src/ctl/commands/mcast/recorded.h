/* SPDX-License-Identifier: BSD-2-Clause */
/* A recorded host's netdevs, for the search for a path. */
#ifndef CTL_COMMANDS_MCAST_RECORDED_H
#define CTL_COMMANDS_MCAST_RECORDED_H

#include "host/host.h"
#include "ulp/eth/link.h"

/* A recording lacks a tag's protocol and priority: they read as 802.1Q and 0. */
struct eth_links mcast_recorded_links(const struct host *host);

#endif
