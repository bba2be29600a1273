/* SPDX-License-Identifier: BSD-2-Clause */
/* The data step: an RDMA WRITE to ping --serve's scratch buffer, read back and compared. */
#ifndef CTL_COMMANDS_PING_PROBE_DATA_H
#define CTL_COMMANDS_PING_PROBE_DATA_H

#include "ctl/commands/ping/common/path.h"

/* Sets path->seen.data, and the path's why for a failure. @budget starts once this end is ready. */
void data_probe(struct ping_path *path, uint16_t port, int64_t budget);

#endif
