/* SPDX-License-Identifier: BSD-2-Clause */
/* The daemon's timers and sources of events, and the rebuilds that they bring. */
#ifndef MAPD_SCHEDULE_H
#define MAPD_SCHEDULE_H

#include "mapd/daemon.h"

/* Builds the first map and follows the kernel from then on. Stop it either way. */
int schedule_start(struct daemon *daemon, struct error *error);
void schedule_stop(struct daemon *daemon);

/* Builds the map anew, as after a change of the configuration. */
void schedule_rebuild(struct daemon *daemon);

#endif
