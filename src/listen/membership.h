/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A worker's connection to rdma-listend. It joins a port, rejoins after a break, and reads offers.
 */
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
	int socket;	  /* -1 between connections */
	int kept_carrier; /* of the last quiet offer that was adopted, or -1 */
	bool joined;
	int64_t join_at; /* INT64_MAX while connected, and after leaving */
	int64_t retry_delay;
	int reported; /* the last status that the reporter was told of */
};

/* After this, the first attempt to join is due at once. */
void membership_init(struct membership *membership);
/*
 * Moves the socket to the epoll descriptor @poller, which reports @tag while the socket is
 * readable.
 */
int membership_watch(struct membership *membership, int poller, uint32_t tag);

bool membership_is_due(const struct membership *membership);
/* Call this at the time join_at. Any of the functions below may change that time. */
void membership_join_if_due(struct membership *membership);
/*
 * Tries to join until @retry_until, and waits up to 3 s for the verdict. No other function here
 * blocks. Returns 0, the negative errno of a refusal, or -ENOTCONN if no verdict came.
 */
int membership_await(struct membership *membership, int64_t retry_until);

/*
 * Reads the next offer. Returns 1 with the offer and its carrier, or with -1 for a carrier that was
 * lost; the caller must then call membership_answer(). Returns 0 if no offer waits. After a refusal
 * it returns that negative errno, and tries to join again later.
 */
int membership_next(struct membership *membership, union wire_message *message, int *carrier);
/* Sends the offer's receipt if one is due, and takes over @carrier. */
void membership_answer(struct membership *membership, const struct wire_offer *offer, int carrier,
		       bool adopted);
/*
 * Reads every message before the first offer that has not been withdrawn. It claims that offer, but
 * leaves it unread. Returns what membership_next() returns, and sets @busy if it read anything.
 */
int membership_peek(struct membership *membership, bool *busy);

void membership_leave(struct membership *membership);

#endif
