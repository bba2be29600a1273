/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tells code whether it is running in the static rdma-mapctl. That program is linked from the same
 * objects as the ordinary one, plus src/static/.
 */
#ifndef UTIL_LINKAGE_H
#define UTIL_LINKAGE_H

#include <stdbool.h>
#include <stddef.h>

/* Only src/static/ defines this symbol, so its address is NULL in every other program. */
extern const char linkage_licences[] __attribute__((weak, visibility("hidden")));

static inline bool linkage_is_static(void)
{
	return linkage_licences != NULL;
}

struct ibv_device;

/*
 * True if a built-in provider takes @device but cannot drive it. Only the static program has this.
 */
bool linkage_card_is_too_new(const struct ibv_device *device)
	__attribute__((weak, visibility("hidden")));

#endif
