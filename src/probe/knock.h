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

struct knocking {
	uint16_t port;
	int32_t flows; /* each has a random source port */
	int32_t ttl;   /* or 0 for the usual one */
	int32_t tries; /* a flow is lost if this many SYNs in a row get no answer */
	/* Silence counts only if a flow that has arrived is sent next, and is answered again. */
	bool needs_control;
	int64_t budget; /* for all the tries; it is used up only if a flow is silent */
};

/* Knocks with many flows, and counts those that arrive and those that are lost. */
struct ping_flows knock_count(const struct ping_path *path, const struct knocking *how);

/* The flows step on iWARP. Knocks from many source ports, and counts the flows in path->seen. */
void knock_flows(struct ping_path *path, const struct ping_settings *settings, int64_t budget);

#endif
