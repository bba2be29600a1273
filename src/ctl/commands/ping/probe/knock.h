/* SPDX-License-Identifier: BSD-2-Clause */
/* A TCP SYN whose handshake is never completed, so that no service sees a connection. */
#ifndef CTL_COMMANDS_PING_PROBE_KNOCK_H
#define CTL_COMMANDS_PING_PROBE_KNOCK_H

#include "ctl/commands/ping/common/path.h"

/*
 * Returns 1 if the peer's TCP has answered by @deadline, whether the port is open or not; 0 if it
 * has not; or a negative errno if nothing could be sent.
 */
int knock(const struct ping_path *path, uint16_t port, int64_t deadline);

#endif
