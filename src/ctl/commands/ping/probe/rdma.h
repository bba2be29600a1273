/* SPDX-License-Identifier: BSD-2-Clause */
/* The rdma step: does the peer's RDMA stack answer ours? And is ping --serve there? */
#ifndef CTL_COMMANDS_PING_PROBE_RDMA_H
#define CTL_COMMANDS_PING_PROBE_RDMA_H

#include "ctl/commands/ping/common/path.h"

/*
 * Tries until @deadline for a first answer, and then sends the rest of settings->count probes.
 * Returns whether ping --serve has made itself known, so that a connection is safe.
 */
bool rdma_probe(struct ping_path *path, const struct ping_settings *settings, int64_t deadline);

#endif
