/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests whether a peer's TCP answers, in the path's traffic class. A knock is a SYN whose handshake
 * is never completed, so no service sees a connection. It is answered whether or not the port is
 * open.
 */
#ifndef PROBE_KNOCK_H
#define PROBE_KNOCK_H

#include "probe/path.h"

/* Returns 1 if the peer answers by @deadline, 0 if not, or a negative errno if nothing was sent. */
int knock(const struct ping_path *path, uint16_t port, int64_t deadline);

/* The flows step on iWARP. Knocks from many source ports, and counts the flows in path->seen. */
void knock_flows(struct ping_path *path, const struct ping_settings *settings, int64_t budget);

#endif
