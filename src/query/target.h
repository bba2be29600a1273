/* SPDX-License-Identifier: BSD-2-Clause */
/* What a TARGET means. Each function returns as selector_resolve() does. */
#ifndef QUERY_TARGET_H
#define QUERY_TARGET_H

#include "snapshot/lookup.h"

#define SELECTOR_TARGET_SIZE 128

/* A resolved selector. Its lookup points into it and into the selector, so do not copy it. */
struct selection {
	struct lookup lookup;
	struct mac_address mac;
	uint8_t gid[GID_BYTES];
	char device[RDMAMAP_DEVICE_SIZE];
};

/* Adds the conditions of @target, which must outlive @selection. */
int target_resolve(const char *target, const struct snapshot *snapshot, struct selection *selection,
		   struct rdmamap_why *why);

/* DEVICE[:PORT], whether or not there is such a device. */
int target_resolve_device(const char *text, const struct snapshot *snapshot,
			  struct selection *selection, struct rdmamap_why *why);

/* ADDRESS[%SCOPE]; @scope gets an ifindex, or 0. */
int target_resolve_address(const char *text, const struct snapshot *snapshot,
			   struct ip_address *address, int32_t *scope, struct rdmamap_why *why);

#endif
