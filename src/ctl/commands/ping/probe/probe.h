/* SPDX-License-Identifier: BSD-2-Clause */
/* Probes many paths side by side, each through its steps in turn. */
#ifndef CTL_COMMANDS_PING_PROBE_PROBE_H
#define CTL_COMMANDS_PING_PROBE_PROBE_H

#include "ctl/commands/ping/common/path.h"

/*
 * Marks each path as done when it is. Returns 0, a negative errno if it could not start, or
 * -EINTR once @stop_fd is readable. Probes are then still under way, so the process must end
 * without freeing @paths or @settings.
 */
int probe_paths(ping_path_list *paths, const struct ping_settings *settings, int stop_fd);

#endif
