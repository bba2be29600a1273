/* SPDX-License-Identifier: BSD-2-Clause */
/* The route step: from the peers to the paths that are to be probed. */
#ifndef CTL_COMMANDS_PING_ROUTES_H
#define CTL_COMMANDS_PING_ROUTES_H

#include "ctl/commands/ping/common/path.h"
#include "ctl/common/command.h"

struct ping_plan {
	ping_path_list paths;
	struct buffer left_out; /* a line for each peer with ports that cannot be probed */
};

/* Needs the loaded map of this namespace. Returns an exit status, and has complained unless 0. */
int routes_plan(struct ping_plan *plan, const struct invocation *invocation);

#endif
