/* SPDX-License-Identifier: BSD-2-Clause */
/* ping --serve: the far end of the data step. */
#ifndef CTL_COMMANDS_PING_SERVE_SERVE_H
#define CTL_COMMANDS_PING_SERVE_SERVE_H

#include "ctl/common/command.h"

/* Until a signal, or @idle without a test. Needs the watched, loaded map. Returns an exit status.
 */
int ping_serve(struct invocation *invocation, uint16_t port, int64_t idle);

#endif
