/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps a worker connected to rdma-listend, and reads the offers that arrive. */
#include "listen/membership.h"

#include <poll.h>
#include <sys/param.h>

#include "util/clock.h"
#include "util/fd.h"
#include "util/text.h"

/*
 * These delays are well below the time for which a restarted rdma-listend keeps requests waiting.
 */
#define FIRST_RETRY (20 * MILLISECOND)
#define LONGEST_RETRY (400 * MILLISECOND)
#define RETRY_AFTER_REFUSAL (2 * SECOND)
#define VERDICT_TIMEOUT (3 * SECOND)
#define NOTHING_REPORTED 1

void membership_init(struct membership *membership)
{
	*membership = (struct membership){ .poller = -1,
					   .socket = -1,
					   .kept_carrier = -1,
					   .join_at = clock_now(),
					   .retry_delay = FIRST_RETRY,
					   .reported = NOTHING_REPORTED };
}

static int start_watching(const struct membership *membership)
{
	if (membership->poller < 0 || membership->socket < 0)
		return 0;
	return fd_poll_for(membership->poller, membership->socket, membership->tag);
}

static void stop_watching(const struct membership *membership)
{
	if (membership->poller >= 0 && membership->socket >= 0)
		epoll_ctl(membership->poller, EPOLL_CTL_DEL, membership->socket, NULL);
}

int membership_watch(struct membership *membership, int poller, uint32_t tag)
{
	stop_watching(membership);
	membership->poller = poller;
	membership->tag = tag;
	return start_watching(membership);
}

static void hang_up(struct membership *membership, int64_t join_at)
{
	stop_watching(membership);
	if (membership->socket >= 0) {
		/* close() is not enough, since a forked child may hold a copy of the socket. */
		shutdown(membership->socket, SHUT_RDWR);
		close(membership->socket);
	}
	fd_close(membership->kept_carrier);
	membership->kept_carrier = -1;
	membership->socket = -1;
	membership->joined = false;
	membership->join_at = join_at;
}

/* True if @status differs from the last one reported. This keeps retries from filling the log. */
static bool is_news(struct membership *membership, int status)
{
	const bool news = membership->reported != status;

	membership->reported = status;
	return news;
}

static void try_again_soon(struct membership *membership, int err)
{
	hang_up(membership, clock_now() + membership->retry_delay);
	membership->retry_delay = MIN(2 * membership->retry_delay, LONGEST_RETRY);
	if (is_news(membership, -ENOTCONN))
		reporter_say(membership->reporter, -ENOTCONN, "Waiting for rdma-listend in %s: %s.",
			     TEXT_SHOWN(membership->directory),
			     err == -EPIPE ? "it has gone" : strerror(-err));
}

bool membership_is_due(const struct membership *membership)
{
	return membership->join_at != INT64_MAX && membership->join_at <= clock_now();
}

void membership_join_if_due(struct membership *membership)
{
	if (!membership_is_due(membership))
		return;

	const int socket = fd_above_standard_streams(wire_connect(membership->directory));
	int err = socket;

	membership->join_at = INT64_MAX;
	if (socket >= 0) {
		membership->socket = socket;
		err = start_watching(membership);
	}
	if (!err)
		err = wire_send(socket, &membership->join, sizeof(membership->join), -1);
	/* After -EPIPE a refusal may be waiting to be read. */
	if (err && err != -EPIPE)
		try_again_soon(membership, err);
}

static int take_verdict(struct membership *membership, const struct wire_verdict *verdict)
{
	if (verdict->status)
		hang_up(membership, clock_now() + RETRY_AFTER_REFUSAL);
	membership->joined = !verdict->status;
	membership->retry_delay = FIRST_RETRY;
	if (is_news(membership, verdict->status))
		reporter_say(membership->reporter, verdict->status, "%s", verdict->message);
	return verdict->status;
}

/* Reads one packet. Returns what membership_next() returns, or -EAGAIN. */
static int read_packet(struct membership *membership, union wire_message *message, int *carrier)
{
	const int err = wire_receive(membership->socket, message, carrier);

	if (err == -EAGAIN)
		return err;
	if (err) {
		try_again_soon(membership, err);
		return 0;
	}
	if (message->type == WIRE_OFFER) {
		if (*carrier < 0 && (message->offer.flags & WIRE_OFFER_KEPT_CARRIER)) {
			*carrier = membership->kept_carrier;
			membership->kept_carrier = -1;
		}
		return 1;
	}
	fd_close(*carrier);
	return message->type == WIRE_VERDICT ? take_verdict(membership, &message->verdict) : 0;
}

int membership_await(struct membership *membership, int64_t retry_until)
{
	const int64_t deadline = clock_now() + VERDICT_TIMEOUT;
	union wire_message message;

	while (!membership->joined) {
		membership_join_if_due(membership);
		if (clock_now() >= deadline ||
		    (membership->socket < 0 && membership->join_at > retry_until))
			return -ENOTCONN;

		const struct timespec timeout =
			clock_timespec(clock_until(MIN(membership->join_at, deadline)));
		struct pollfd input = { .fd = membership->socket, .events = POLLIN };
		int carrier;

		if (ppoll(&input, 1, &timeout, NULL) <= 0)
			continue;

		const int result = read_packet(membership, &message, &carrier);

		if (result > 0)
			fd_close(carrier); /* no offer may come before the verdict */
		else if (result && result != -EAGAIN)
			return result;
	}
	return 0;
}

int membership_next(struct membership *membership, union wire_message *message, int *carrier)
{
	int result = 0;

	while (!result && membership->socket >= 0)
		result = read_packet(membership, message, carrier);
	return result == -EAGAIN ? 0 : result;
}

void membership_answer(struct membership *membership, const struct wire_offer *offer, int carrier,
		       bool adopted)
{
	const struct wire_receipt receipt = { WIRE_RECEIPT, offer->serial,
					      adopted ? WIRE_ADOPTED : WIRE_DECLINED };
	const bool needs_no_receipt = adopted && (offer->flags & WIRE_OFFER_QUIET);

	/* If this is lost, rdma-listend learns the same from the empty carrier. */
	if (!needs_no_receipt)
		wire_send(membership->socket, &receipt, sizeof(receipt), -1);
	if (needs_no_receipt && !membership->join.backlog) {
		fd_close(membership->kept_carrier);
		membership->kept_carrier = carrier;
	} else {
		fd_close(carrier);
	}
}

int membership_peek(struct membership *membership, bool *busy)
{
	while (membership->socket >= 0) {
		const int stands = wire_peek_offer(membership->socket);
		union wire_message message;
		int carrier;

		if (stands)
			return stands > 0;
		*busy = true;

		const int result = read_packet(membership, &message, &carrier);

		if (result < 0)
			return result == -EAGAIN ? 0 : result;
		if (result > 0)
			membership_answer(membership, &message.offer, carrier, false);
	}
	return 0;
}

void membership_leave(struct membership *membership)
{
	hang_up(membership, INT64_MAX);
}
