/* SPDX-License-Identifier: BSD-2-Clause */
/* Made-up hosts of any stacking, sensible or not, for the properties that every map must have. */
#ifndef TESTS_UNIT_RANDOM_HOST_H
#define TESTS_UNIT_RANDOM_HOST_H

#include "host/host.h"
#include "snapshot/snapshot.h"

/* Fills an empty @host. The same seed gives the same host. */
void random_host(struct host *host, uint32_t seed);

/* The map of @host under the default configuration, with the host behind it. */
struct snapshot map_of(const struct host *host);

#endif
