/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the probes from filling the kernel's neighbour table, which every program here needs. */
#ifndef CTL_COMMANDS_PING_PROBE_ROOM_H
#define CTL_COMMANDS_PING_PROBE_ROOM_H

#include "ctl/commands/ping/common/cm.h"

/*
 * Waits until the table has room for @next_hop, and then does as cm_attempt(), which makes the
 * entry. Returns CM_NO_ROOM if no room came, and CM_NOT_SENT if the egress queue is stuck.
 */
enum cm_result room_attempt(struct cm_client *client, const struct ip_address *next_hop,
			    int64_t deadline);

/* Whether a path is waiting for room. Any thread may ask. */
bool room_is_awaited(void);

/* How often the table of @family has had no room for anyone's entry. */
uint64_t room_overflows(int32_t family);

#endif
