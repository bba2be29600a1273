/* SPDX-License-Identifier: BSD-2-Clause */
/* A map without the daemon, by the same code and the same configuration. */
#ifndef QUERY_DIRECT_H
#define QUERY_DIRECT_H

#include "map/map.h"

/* Fills an empty @snapshot from a scan, or from the recording @replay. @flags: enum map_flags. */
int direct_build(struct snapshot *snapshot, const char *replay, uint32_t flags,
		 struct error *error);

#endif
