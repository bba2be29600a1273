/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether a port is shared, and joining it. These wait for rdma-listend, so do not hold the lock.
 */
#ifndef PRELOAD_JOINING_H
#define PRELOAD_JOINING_H

#include "listen/membership.h"

/* What the program gave to rdma_bind_addr(). */
struct binding {
	struct ip_address address;
	int32_t scope;
	uint16_t port;
	bool both_families;
};

/* Returns 1 if the port is shared, 0 if it is not, and -ENOTCONN if no rdma-listend answers. */
int joining_ask(const struct binding *binding);

/*
 * Returns the negative errno for rdma_listen(), having said why; or 0, and then @membership has
 * joined or will go on trying.
 */
int joining_start(struct membership *membership, const struct binding *binding, uint32_t backlog,
		  uint8_t tos);

#endif
