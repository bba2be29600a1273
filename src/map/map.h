/* SPDX-License-Identifier: BSD-2-Clause */
/* From a host to its map. Pure: every mapping rule is under src/map/, and none does I/O. */
#ifndef MAP_MAP_H
#define MAP_MAP_H

#include "config/config.h"
#include "host/host.h"
#include "snapshot/snapshot.h"

enum map_flags {
	MAP_WITH_HOST = 1 << 0, /* put the host's recording behind the map */
	MAP_REPLAY = 1 << 1,	/* the host is not this one */
};

/* Fills an empty @snapshot. The caller may then set who made it and when: snapshot/write.h. */
int map_build(struct snapshot *snapshot, const struct host *host, const struct config *config,
	      uint32_t flags, struct error *error);

#endif
