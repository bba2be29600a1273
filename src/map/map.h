/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds the map of a host. Every mapping rule is in src/map/, and none of them does any I/O. */
#ifndef MAP_MAP_H
#define MAP_MAP_H

#include "config/config.h"
#include "host/host.h"
#include "snapshot/snapshot.h"

enum map_flags {
	MAP_WITH_HOST = 1 << 0,	    /* append the host's recording to the map */
	MAP_REPLAY = 1 << 1,	    /* the host is not this one */
	MAP_WITHOUT_CROWD = 1 << 2, /* leave out the crowd, for a caller that wants only ports */
};

/* Fills an empty @snapshot. If you then change its header, call snapshot_seal(). */
int map_build(struct snapshot *snapshot, const struct host *host, const struct config *config,
	      uint32_t flags, struct error *error);
/* Gives the same result as map_build(), but shares the crowd of @previous if that still holds. */
int map_rebuild(struct snapshot *snapshot, const struct snapshot *previous, const struct host *host,
		const struct config *config, uint32_t flags, struct error *error);

#endif
