/* SPDX-License-Identifier: BSD-2-Clause */
#include "listend/handover.h"

#include <stdlib.h>

#include "listend/choice.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/log.h"

#define STALL_AFTER SECOND	     /* of an offer that is not adopted */
#define MAP_LAG (250 * MILLISECOND)  /* that a new address may take to reach the map */
#define SHORTAGE (100 * MILLISECOND) /* to wait after descriptors or memory ran out */

static void run_by(struct shared_port *port, int64_t due)
{
	if (due >= port->timer_due)
		return;

	const struct timeval timeout = clock_timeval(clock_until(due) + MILLISECOND);

	port->timer_due = due;
	evtimer_add(port->timer, &timeout);
}

/* Our hold on it, that is: a worker may have its own. */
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
		  "Rejected a request for port %d of %s: %s. rdma-mapctl listeners counts all.",
		  port->declared->port, pending->offer.answer.address, causes[why]);
}

/* @pending is in no list. */
static void reject(struct shared_port *port, struct pending *pending, enum rejection why)
{
	count_rejection(port, pending, why);
	port->ops->reject(port, pending);
	release(pending);
	free(pending);
}

/* By age, so that a request that was taken back keeps its place. */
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

/* Without its answer, a request for a new address could go to the wrong worker. */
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

static void finish(struct shared_port *port, struct pending *pending)
{
	TAILQ_REMOVE(&port->on_offer, pending, link);
	release(pending);
	free(pending);
}

static void count_handover(struct worker *worker)
{
	worker->handed_over++;
	worker->port->handed_over++;
}

/* Returns whether it is in the queue again. */
static bool take_back(struct shared_port *port, struct pending *pending)
{
	const int err = port->ops->unwrap(port, pending);

	if (err == -EALREADY)
		count_handover(pending->worker);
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

/* If the send fails, the worker's hang-up or the stall time brings the request back. */
static void send_offer(struct shared_port *port, struct pending *pending, struct worker *worker)
{
	pending->worker = worker;
	pending->offered = clock_now();
	pending->offer.serial = (uint32_t)++port->sequence;
	pending->offers += !worker->backlog;
	worker->last_turn = port->sequence;
	TAILQ_INSERT_TAIL(&port->on_offer, pending, link);
	pending->was_sent =
		!wire_send_offer(event_get_fd(worker->input), &pending->offer, pending->carrier);
	worker->unanswered += pending->was_sent;
	run_by(port, pending->offered + STALL_AFTER);
}

/* Returns whether @pending has left the queue. */
static bool try_to_offer(struct shared_port *port, struct pending *pending)
{
	if (pending->offers == PENDING_MAX_OFFERS || waits_for_map(port, pending))
		return false;

	struct worker *worker = choice_worker(port, pending);

	if (!worker)
		return false;

	const int carrier = port->ops->wrap(port, pending);

	if (carrier < 0 && carrier != -ENXIO) {
		run_by(port, clock_now() + SHORTAGE);
		return false;
	}
	dequeue(port, pending);
	if (carrier < 0) {
		reject(port, pending, REJECTED_FAILED);
		return true;
	}
	pending->carrier = carrier;
	send_offer(port, pending, worker);
	return true;
}

static void look_up(const struct shared_port *port, struct pending *pending)
{
	struct wire_offer *offer = &pending->offer;

	offer->mapped = map_copy_answer(&port->planner->copy, &offer->ends, &offer->answer);
}

/* The time to wait starts anew when the worker that a request was held for has left. */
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

/* For @pending, which is in the queue. What is held for a worker takes no room from the others. */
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
		if (pending->was_sent &&
		    (choice_stays(port, pending) || !wire_withdraw_offer(pending->carrier))) {
			hold(port, pending, worker);
			stall(worker);
			continue;
		}
		/* Only a receipt ends a stall, and a worker that got no offer owes none. */
		if (take_back(port, pending) && worker->unanswered)
			stall(worker);
	}
}

void handover_run(struct shared_port *port)
{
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

void handover_receipt(struct worker *worker, const struct wire_receipt *receipt)
{
	struct shared_port *port = worker->port;
	struct pending *pending;

	worker->unanswered--;
	if (worker->stalled && !worker->unanswered) {
		log_print(LOG_INFO, "Worker %d on port %d answers again.", worker->who.pid,
			  port->declared->port);
		worker->stalled = false;
	}
	TAILQ_FOREACH(pending, &port->on_offer, link)
		if (pending->worker == worker && pending->offer.serial == receipt->serial)
			break;
	if (!pending)
		return;
	if (receipt->outcome == WIRE_ADOPTED) {
		count_handover(worker);
		finish(port, pending);
		return;
	}
	pending->offers += worker->backlog > 0;
	pending->declined_by[pending->offers - 1] = worker->number;
	take_back(port, pending);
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
