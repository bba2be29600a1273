/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A worker's selector, which says what connections it takes: how it is given, and how it is
 * matched.
 */
#ifndef LISTEN_SELECTOR_H
#define LISTEN_SELECTOR_H

#include "listen/wire.h"
#include "util/error.h"

/* What rdma-mapctl share tells librdmamap-preload, through the environment. */
struct share_settings {
	int32_t port; /* 0 for every port that rdma-listend declares */
	struct wire_selector selector;
};

struct share_key {
	const char *option;
	const char *variable;
	/* Fails with -EINVAL. */
	int (*parse)(struct share_settings *settings, const char *text, struct error *error);
};

/* The options of share, with the variables that carry them. The last entry has no option. */
extern const struct share_key share_keys[];

struct rdmamap_join;

/* Fills a zeroed @selector from the arguments of rdmamap_worker_open(). */
int wire_selector_of_join(struct wire_selector *selector, const struct rdmamap_join *join);

bool wire_selector_matches(const struct wire_selector *selector,
			   const struct rdmamap_answer *answer);

/*
 * A more specific selector has a higher rank. From high to low: one address, a netdev, a device's
 * port, a device, a subnet, and no condition.
 */
uint32_t wire_selector_rank(const struct wire_selector *selector);

/* Writes the subnet as in "10.0.0.0/24", or an empty text if there is none. Returns @text. */
#define WIRE_SUBNET_SIZE (INET6_ADDRSTRLEN + 12)
const char *wire_selector_subnet(const struct wire_selector *selector, char text[WIRE_SUBNET_SIZE]);

#endif
