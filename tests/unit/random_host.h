/* SPDX-License-Identifier: BSD-2-Clause */
/* Generates random hosts with any stacking, sensible or not, for the property tests. */
#ifndef TESTS_UNIT_RANDOM_HOST_H
#define TESTS_UNIT_RANDOM_HOST_H

#include "host/host.h"
#include "snapshot/snapshot.h"

/* Fills an empty @host. The same seed gives the same host. */
void random_host(struct host *host, uint32_t seed);

/* Returns the map of @host under the default configuration, with the host's recording in it. */
struct snapshot map_of(const struct host *host);

#endif
