/* SPDX-License-Identifier: BSD-2-Clause */
/* The neighbour step: does the next hop answer? */
#ifndef CTL_COMMANDS_PING_PROBE_NEIGHBOUR_H
#define CTL_COMMANDS_PING_PROBE_NEIGHBOUR_H

#include "ctl/commands/ping/common/path.h"

/* Has rdma_cm resolve the peer's address. Returns whether the other steps can follow. */
bool neighbour_probe(struct ping_path *path, int64_t deadline);
/* After a silence: the kernel may have given up a MAC that it still had at the start. */
void neighbour_check_again(struct ping_path *path);

#endif
