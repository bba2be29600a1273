/* SPDX-License-Identifier: BSD-2-Clause */
/* Which connections a worker takes, and who wins when several would. */
#ifndef LISTEND_SELECTOR_H
#define LISTEND_SELECTOR_H

#include "listen/wire.h"

bool selector_matches(const struct wire_selector *selector, const struct rdmamap_answer *answer);

/* Higher is more specific: one address, a netdev, a device's port, a device, a subnet, none. */
uint32_t selector_rank(const struct wire_selector *selector);

/* "10.0.0.0/24", or empty for no subnet. Returns @text. */
#define SELECTOR_SUBNET_SIZE (INET6_ADDRSTRLEN + 12)
const char *selector_subnet(const struct wire_selector *selector, char text[SELECTOR_SUBNET_SIZE]);

#endif
