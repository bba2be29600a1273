/* SPDX-License-Identifier: BSD-2-Clause */
/* When to rebuild: at once for a first event, less often in a storm, and never when idle. */
#ifndef MAPD_SCHEDULE_H
#define MAPD_SCHEDULE_H

#include "mapd/daemon.h"

/* Builds the first map and follows the kernel from then on. Stop it either way. */
int schedule_start(struct daemon *daemon, struct error *error);
void schedule_stop(struct daemon *daemon);

/* Builds the map anew, as after a change of the configuration. */
void schedule_rebuild(struct daemon *daemon);

#endif
