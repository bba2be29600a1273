/* SPDX-License-Identifier: BSD-2-Clause */
/* One pass from the dirty sources to a published map. */
#ifndef MAPD_UPDATE_H
#define MAPD_UPDATE_H

#include "mapd/daemon.h"

/*
 * Leaves in daemon->dirty what is still to do. Returns 0; -EAGAIN if a change interrupted the
 * scan; or another failure, which it has logged, and after which clients get no outdated answer.
 */
int update_map(struct daemon *daemon);

#endif
