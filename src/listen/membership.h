/* SPDX-License-Identifier: BSD-2-Clause */
/* A worker's connection to rdma-listend: it joins, joins again, and reads offers. */
#ifndef LISTEN_MEMBERSHIP_H
#define LISTEN_MEMBERSHIP_H

#include "listen/reporter.h"
#include "listen/wire.h"

struct membership {
	/* The owner sets these after membership_init(). */
	struct wire_join join;
	const char *directory;
	const struct reporter *reporter;

	int poller; /* the epoll descriptor that watches the socket, or -1 */
	uint32_t tag;
	int socket; /* -1 between connections */
	bool joined;
	int64_t join_at; /* INT64_MAX while connected, and after leaving */
	int64_t retry_delay;
	int reported; /* the last status that the reporter was told of */
};

/* It is due to join at once. */
void membership_init(struct membership *membership);
/* From now on @poller, and no other, reports @tag while the socket is readable. */
int membership_watch(struct membership *membership, int poller, uint32_t tag);

bool membership_is_due(const struct membership *membership);
/* Call at join_at, which any of the functions below may change. */
void membership_join_if_due(struct membership *membership);
/*
 * The only one that blocks: tries to join until @retry_until, and waits a while for the verdict.
 * Returns 0, a refusal's negative errno, or -ENOTCONN if no verdict came.
 */
int membership_await(struct membership *membership, int64_t retry_until);

/*
 * Returns 1 with an offer, which needs a receipt, and its carrier or -1; 0 if there is none; or
 * the negative errno of a refusal, after which it will ask again.
 */
int membership_next(struct membership *membership, union wire_message *message, int *carrier);
void membership_receipt(const struct membership *membership, const struct wire_offer *offer,
			bool adopted);
/*
 * Reads all that comes before the first offer that still stands, and claims that, unread. Returns
 * as membership_next() does, and sets @busy if it read anything.
 */
int membership_peek(struct membership *membership, bool *busy);

void membership_leave(struct membership *membership);

#endif
