/* SPDX-License-Identifier: BSD-2-Clause */
/* Chooses a worker for each request, offers it, and takes it back or rejects it if that fails. */
#include "listend/handover.h"

#include <stdlib.h>

#include "listen/selector.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/log.h"

#define WINDOW 16 /* the most offers that one worker may leave unanswered */

#define STALL_AFTER SECOND	     /* a worker has stalled if it leaves an offer for this long */
#define MAP_LAG (250 * MILLISECOND)  /* how long a new address may take to reach the map */
#define SHORTAGE (100 * MILLISECOND) /* the pause after descriptors or memory ran out */

/* Choosing a worker. */

static uint32_t open_offers(const struct worker *worker)
{
	return worker->unanswered + (worker->quiet != NULL);
}

static bool could_take(const struct worker *worker, const struct pending *pending)
{
	for (uint32_t i = 0; i < pending->offers; i++)
		if (pending->declined_by[i] == worker->number)
			return false;
	return wire_selector_matches(&worker->selector, &pending->offer.answer);
}

/*
 * Chooses among the workers that are ready or, with @stalled, among the stalled ones that have a
 * backlog. Sets @any if one of them could take the request, even if it is busy now.
 */
static struct worker *choose_among(const struct shared_port *port, const struct pending *pending,
				   bool stalled, bool *any)
{
	struct worker *chosen = NULL;
	struct worker *worker;
	uint32_t best = 0;

	TAILQ_FOREACH(worker, &port->workers, link) {
		const uint32_t rank = wire_selector_rank(&worker->selector);

		if (rank < best || worker->stalled != stalled || (stalled && !worker->backlog) ||
		    !could_take(worker, pending))
			continue;
		if (rank > best)
			chosen = NULL;
		best = rank;
		*any = true;
		if (open_offers(worker) < WINDOW &&
		    (!chosen || worker->last_turn < chosen->last_turn))
			chosen = worker;
	}
	return chosen;
}

/*
 * Returns the worker whose turn it is among those with the most specific selector, or NULL if all
 * of those are busy.
 */
static struct worker *choice_worker(const struct shared_port *port, const struct pending *pending)
{
	bool any = false;
	struct worker *ready = choose_among(port, pending, false, &any);

	return any ? ready : choose_among(port, pending, true, &any);
}

/* Returns a worker with a backlog that could take the request, however late, or NULL. */
static const struct worker *choice_holder(const struct shared_port *port,
					  const struct pending *pending)
{
	const struct worker *worker;

	if (pending->offers == PENDING_MAX_OFFERS)
		return NULL;
	TAILQ_FOREACH(worker, &port->workers, link)
		if (worker->backlog && could_take(worker, pending))
			break;
	return worker;
}

/* True if an overdue offer should stay with its worker, because no other worker can take it. */
static bool choice_stays(const struct shared_port *port, const struct pending *pending)
{
	const struct worker *other;

	if (!pending->worker->backlog)
		return false;
	TAILQ_FOREACH(other, &port->workers, link)
		if (other != pending->worker && !other->stalled && could_take(other, pending))
			return false;
	return true;
}

/* Offering, queueing and rejecting. */

static void run_by(struct shared_port *port, int64_t due)
{
	if (due >= port->timer_due)
		return;

	const struct timeval timeout = clock_timeval(clock_until(due) + MILLISECOND);

	port->timer_due = due;
	evtimer_add(port->timer, &timeout);
}

/* Closes our descriptors of the request. A worker may still have its own. */
static void release(const struct pending *pending)
{
	fd_close(pending->carrier);
	fd_close(pending->socket);
}

static void count_rejection(struct shared_port *port, const struct pending *pending,
			    enum rejection why)
{
	static const char *const causes[REJECTIONS] = {
		[REJECTED_NO_WORKER] = "no worker took it in time",
		[REJECTED_QUEUE_FULL] = "the queue is full",
		[REJECTED_FAILED] = "its device went away, or memory ran out",
	};

	port->rejected[why]++;
	if (!log_is_due(&port->next_warning))
		return;
	log_print(LOG_WARNING,
		  "Rejected a request for port %d of %s: %s. For the totals, run: rdma-mapctl "
		  "listeners",
		  port->declared->port, pending->offer.answer.address, causes[why]);
}

/* Rejects and frees @pending, which must not be in a list. */
static void reject(struct shared_port *port, struct pending *pending, enum rejection why)
{
	count_rejection(port, pending, why);
	port->ops->reject(port, pending);
	release(pending);
	free(pending);
}

/* The queue is sorted by age, so that a request that was taken back keeps its place. */
static void enqueue(struct shared_port *port, struct pending *pending)
{
	struct pending *older = TAILQ_LAST(&port->queue, pending_list);

	while (older && older->arrived > pending->arrived)
		older = TAILQ_PREV(older, pending_list, link);
	if (older)
		TAILQ_INSERT_AFTER(&port->queue, older, pending, link);
	else
		TAILQ_INSERT_HEAD(&port->queue, pending, link);
	port->queue_length++;
}

static void dequeue(struct shared_port *port, struct pending *pending)
{
	TAILQ_REMOVE(&port->queue, pending, link);
	port->queue_length--;
}

/* A request for a new address waits for the map, or it could go to the wrong worker. */
static bool waits_for_map(struct shared_port *port, const struct pending *pending)
{
	const int64_t due = pending->arrived + MAP_LAG;

	if (pending->offer.mapped != RDMAMAP_MAPPED_NO || !port->planner->copy.live ||
	    clock_now() >= due)
		return false;
	run_by(port, due);
	return true;
}

static void stall(struct worker *worker)
{
	if (!worker->stalled)
		log_print(LOG_WARNING,
			  "Worker %d on port %d does not answer; others get its requests%s.",
			  worker->who.pid, worker->port->declared->port,
			  worker->backlog ? ", and what no other can take waits for it" : "");
	worker->stalled = true;
}

static void end_stall_if_caught_up(struct worker *worker)
{
	if (!worker->stalled || open_offers(worker))
		return;
	log_print(LOG_INFO, "Worker %d on port %d answers again.", worker->who.pid,
		  worker->port->declared->port);
	worker->stalled = false;
}

static void finish(struct shared_port *port, struct pending *pending)
{
	if (pending->worker->quiet == pending)
		pending->worker->quiet = NULL;
	TAILQ_REMOVE(&port->on_offer, pending, link);
	release(pending);
	free(pending);
}

static void count_handover(struct worker *worker)
{
	worker->handed_over++;
	worker->port->handed_over++;
}

/*
 * Finishes the worker's quiet offer if it was adopted, and returns its empty carrier, or else -1.
 * The worker may still have that carrier open, so it must not go to another worker.
 */
static int reclaim_carrier(struct worker *worker)
{
	struct pending *pending = worker->quiet;

	if (!pending || !worker->port->ops->is_taken(pending))
		return -1;

	const int carrier = pending->carrier;

	if (worker->backlog)
		wire_clear_marks(carrier);
	pending->carrier = -1;
	count_handover(worker);
	finish(worker->port, pending);
	end_stall_if_caught_up(worker);
	return carrier;
}

/* Finishes the worker's quiet offer if it was adopted, and then returns true. */
static bool settle(struct worker *worker)
{
	const int carrier = reclaim_carrier(worker);

	fd_close(carrier);
	return carrier >= 0;
}

/*
 * Takes an offered request back from its worker. Returns true if the request is in the queue again.
 */
static bool take_back(struct shared_port *port, struct pending *pending)
{
	struct worker *worker = pending->worker;
	const int err = port->ops->unwrap(port, pending);

	/* The worker will find the carrier empty and decline, so it now owes a receipt. */
	if (worker->quiet == pending && err != -EALREADY) {
		worker->quiet = NULL;
		worker->unanswered++;
	}
	if (err == -EALREADY)
		count_handover(worker);
	else if (err)
		count_rejection(port, pending, REJECTED_FAILED);
	if (err) {
		finish(port, pending);
		return false;
	}
	TAILQ_REMOVE(&port->on_offer, pending, link);
	close(pending->carrier);
	pending->carrier = -1;
	pending->worker = NULL;
	port->reassigned++;
	enqueue(port, pending);
	return true;
}

/*
 * Only an offer to an idle worker is quiet. A busy worker's receipts tell when it has room again.
 * If the send fails, the request comes back when the worker hangs up or the offer is overdue.
 */
static void send_offer(struct shared_port *port, struct pending *pending, struct worker *worker,
		       bool is_reused)
{
	const bool is_quiet = port->ops->is_taken && !open_offers(worker);
	/* A worker with a backlog keeps no carrier, since it marks the one in the unread offer. */
	const bool is_kept = is_reused && !worker->backlog;

	pending->worker = worker;
	pending->offered = clock_now();
	pending->offer.serial = (uint32_t)++port->sequence;
	pending->offer.flags =
		(is_quiet ? WIRE_OFFER_QUIET : 0) | (is_kept ? WIRE_OFFER_KEPT_CARRIER : 0);
	pending->offers += !worker->backlog;
	worker->last_turn = port->sequence;
	TAILQ_INSERT_TAIL(&port->on_offer, pending, link);
	pending->was_sent = !wire_send(event_get_fd(worker->input), &pending->offer,
				       sizeof(pending->offer), is_kept ? -1 : pending->carrier);
	if (pending->was_sent && is_quiet)
		worker->quiet = pending;
	else
		worker->unanswered += pending->was_sent;
	run_by(port, pending->offered + STALL_AFTER);
}

/* Returns true if @pending has left the queue. */
static bool try_to_offer(struct shared_port *port, struct pending *pending)
{
	if (pending->offers == PENDING_MAX_OFFERS || waits_for_map(port, pending))
		return false;

	struct worker *worker = choice_worker(port, pending);

	if (!worker)
		return false;

	const int empty = reclaim_carrier(worker);
	const int carrier = port->ops->wrap(port, pending, empty);

	if (carrier < 0 && carrier != -ENXIO) {
		handover_settle(port);
		run_by(port, clock_now() + SHORTAGE);
		return false;
	}
	dequeue(port, pending);
	if (carrier < 0) {
		reject(port, pending, REJECTED_FAILED);
		return true;
	}
	pending->carrier = carrier;
	send_offer(port, pending, worker, empty >= 0);
	return true;
}

static void look_up(const struct shared_port *port, struct pending *pending)
{
	struct wire_offer *offer = &pending->offer;

	offer->mapped = map_copy_answer(&port->planner->copy, &offer->ends, &offer->answer);
}

/*
 * A request that is held for a worker does not expire. If that worker leaves, its wait starts
 * again.
 */
static void hold(const struct shared_port *port, struct pending *pending,
		 const struct worker *holder)
{
	if (holder)
		pending->expires = INT64_MAX;
	else if (pending->held_for)
		pending->expires = clock_now() + port->declared->wait * SECOND;
	pending->held_for = holder ? holder->number : 0;
}

static void keep_waiting(struct shared_port *port, struct pending *pending)
{
	hold(port, pending, choice_holder(port, pending));
	if (clock_now() >= pending->expires) {
		dequeue(port, pending);
		reject(port, pending, REJECTED_NO_WORKER);
		return;
	}
	port->queued += !pending->was_queued;
	pending->was_queued = true;
	run_by(port, pending->expires);
}

/*
 * True if @pending may stay in the queue. Requests that are held for one worker are counted apart
 * from the others.
 */
static bool has_room(const struct shared_port *port, struct pending *pending)
{
	const uint32_t backlog = (uint32_t)port->declared->backlog;

	if (port->queue_length <= backlog)
		return true;

	const struct worker *holder = choice_holder(port, pending);
	const struct pending *other;
	uint32_t count = 0;

	hold(port, pending, holder);
	TAILQ_FOREACH(other, &port->queue, link)
		count += other->held_for == pending->held_for;
	return count <= backlog || (holder && count <= holder->backlog);
}

/* No receipt tells that a stalled worker has caught up, if it had only a quiet offer. */
static void settle_stalled(const struct shared_port *port)
{
	struct worker *worker;

	TAILQ_FOREACH(worker, &port->workers, link)
		if (worker->stalled)
			settle(worker);
}

void handover_arrive(struct shared_port *port, const struct wire_offer *offer, int socket)
{
	const struct pending arrival = {
		.offer = *offer, .socket = socket, .carrier = -1, .arrived = clock_now()
	};
	struct pending *pending = malloc(sizeof(*pending));

	if (!pending) {
		count_rejection(port, &arrival, REJECTED_FAILED);
		port->ops->reject(port, &arrival);
		release(&arrival);
		return;
	}
	*pending = arrival;
	pending->offer.type = WIRE_OFFER;
	pending->expires = pending->arrived + port->declared->wait * SECOND;
	map_copy_refresh(&port->planner->copy);
	look_up(port, pending);
	enqueue(port, pending);
	settle_stalled(port);
	if (try_to_offer(port, pending))
		return;
	if (has_room(port, pending)) {
		keep_waiting(port, pending);
		return;
	}
	dequeue(port, pending);
	reject(port, pending, REJECTED_QUEUE_FULL);
}

static void take_back_overdue(struct shared_port *port)
{
	const int64_t now = clock_now();

	for (struct pending *pending = TAILQ_FIRST(&port->on_offer), *next; pending;
	     pending = next) {
		struct worker *worker = pending->worker;

		next = TAILQ_NEXT(pending, link);
		if (now < pending->offered + STALL_AFTER) {
			run_by(port, pending->offered + STALL_AFTER);
			break;
		}
		if (worker->quiet == pending && settle(worker))
			continue;
		if (pending->was_sent &&
		    (choice_stays(port, pending) || !wire_withdraw_offer(pending->carrier))) {
			hold(port, pending, worker);
			stall(worker);
			run_by(port, now + STALL_AFTER);
			continue;
		}
		/* A worker that got no offer owes no receipt, and nothing would end its stall. */
		if (take_back(port, pending) && worker->unanswered)
			stall(worker);
		end_stall_if_caught_up(worker);
	}
}

void handover_run(struct shared_port *port)
{
	settle_stalled(port);
	take_back_overdue(port);
	for (struct pending *pending = TAILQ_FIRST(&port->queue), *next; pending; pending = next) {
		next = TAILQ_NEXT(pending, link);
		if (!try_to_offer(port, pending))
			keep_waiting(port, pending);
	}
}

void handover_follow_map(struct shared_port *port)
{
	struct pending *pending;

	TAILQ_FOREACH(pending, &port->queue, link)
		look_up(port, pending);
	handover_run(port);
}

void handover_settle(struct shared_port *port)
{
	struct worker *worker;

	TAILQ_FOREACH(worker, &port->workers, link)
		settle(worker);
}

int handover_receipt(struct worker *worker, const struct wire_receipt *receipt)
{
	struct shared_port *port = worker->port;
	struct pending *pending;

	if (worker->quiet && worker->quiet->offer.serial == receipt->serial)
		worker->quiet = NULL;
	else if (worker->unanswered)
		worker->unanswered--;
	else
		return -EBADMSG;
	settle(worker);
	end_stall_if_caught_up(worker);
	TAILQ_FOREACH(pending, &port->on_offer, link)
		if (pending->worker == worker && pending->offer.serial == receipt->serial)
			break;
	if (!pending)
		return 0;
	if (receipt->outcome == WIRE_ADOPTED) {
		count_handover(worker);
		finish(port, pending);
		return 0;
	}
	pending->offers += worker->backlog > 0;
	pending->declined_by[pending->offers - 1] = worker->number;
	take_back(port, pending);
	return 0;
}

void handover_take_back(struct worker *worker)
{
	struct shared_port *port = worker->port;

	for (struct pending *pending = TAILQ_FIRST(&port->on_offer), *next; pending;
	     pending = next) {
		next = TAILQ_NEXT(pending, link);
		if (pending->worker == worker)
			take_back(port, pending);
	}
}

void handover_abandon(struct shared_port *port)
{
	struct pending *pending;
	struct pending *next;

	for (pending = TAILQ_FIRST(&port->on_offer); pending; pending = next) {
		next = TAILQ_NEXT(pending, link);
		finish(port, pending);
	}
	for (pending = TAILQ_FIRST(&port->queue); pending; pending = next) {
		next = TAILQ_NEXT(pending, link);
		dequeue(port, pending);
		reject(port, pending, REJECTED_NO_WORKER);
	}
}
