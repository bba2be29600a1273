/* SPDX-License-Identifier: BSD-2-Clause */
/* The mtu step: which sizes of packet get through. */
#ifndef CTL_COMMANDS_PING_PROBE_MTU_H
#define CTL_COMMANDS_PING_PROBE_MTU_H

#include "ctl/commands/ping/common/path.h"

/* Fills in path->seen.sizes. It takes up to @budget, and as long again to find a smaller size. */
void mtu_probe(struct ping_path *path, int64_t budget);

#endif
