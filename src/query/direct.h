/* SPDX-License-Identifier: BSD-2-Clause */
/* What a client reads for itself: a map without the daemon, and the facts that no map holds. */
#ifndef QUERY_DIRECT_H
#define QUERY_DIRECT_H

#include "map/map.h"

/* Fills an empty @snapshot from a scan, or from the recording @replay. @flags: enum map_flags. */
int direct_build(struct snapshot *snapshot, const char *replay, uint32_t flags,
		 struct error *error);

/* Fills an empty @host with the host that @map was built from. @map must include its recording. */
int direct_read_host(struct host *host, const struct snapshot *map, struct error *error);
/* Calls scan_access() for the devices that @map does not exclude. */
void direct_read_access(struct host *host, const struct snapshot *map, bool keep_errors);
/*
 * Applies [rails] from the caller's own configuration to @host. That overrides [rails] from a
 * daemon or a recording. If @unused is not NULL, it gets the configuration's exclusions that match
 * nothing.
 */
int direct_read_rails(struct host *host, bool is_here, struct buffer *unused, struct error *error);

#endif
