/* SPDX-License-Identifier: BSD-2-Clause */
/* A shared port's workers and requests, and a request's way from its arrival to a worker. */
#ifndef LISTEND_HANDOVER_H
#define LISTEND_HANDOVER_H

#include <event2/event.h>

#include "listen/planner.h"
#include "listen/wire.h"
#include "listend/declarations.h"
#include "listend/holders.h"

#define PENDING_MAX_OFFERS 8

/* A request that no worker has adopted yet. */
struct pending {
	struct wire_offer offer;
	int socket;	       /* the TCP connection, or -1 on rdma_cm */
	int carrier;	       /* while it is on offer; else -1 */
	struct worker *worker; /* while it is on offer */
	int64_t arrived;
	int64_t offered;
	int64_t expires;   /* when it is rejected if still queued; INT64_MAX while it is held */
	uint64_t held_for; /* the number of a worker with a backlog, or 0 */
	bool was_sent;
	bool was_queued;
	/*
	 * Counts the offers made. An offer to a worker with a backlog counts only if it is
	 * declined.
	 */
	uint32_t offers;
	uint64_t declined_by[PENDING_MAX_OFFERS]; /* workers' numbers */
	TAILQ_ENTRY(pending) link;
};

TAILQ_HEAD(pending_list, pending);

/* A worker that has joined. */
struct worker {
	struct shared_port *port;
	struct event *input;
	struct ucred who;
	struct wire_selector selector;
	uint64_t number;
	uint64_t last_turn;
	uint64_t handed_over;
	/* Its oldest offer if that is quiet, or NULL. The worker may have adopted it already. */
	struct pending *quiet;
	uint32_t unanswered; /* the receipts that it owes, including those for offers taken back */
	uint32_t backlog;    /* as in struct wire_join */
	bool stalled;
	TAILQ_ENTRY(worker) link;
};

enum rejection {
	REJECTED_NO_WORKER, /* no worker took it in time */
	REJECTED_QUEUE_FULL,
	REJECTED_FAILED, /* its device went away, or memory ran out */
	REJECTIONS
};

/* The operations that differ between rdma_cm and TCP. */
struct protocol_ops {
	struct listen_ops listens;
	/*
	 * Puts the request into the carrier @empty, or a new one if that is -1, and returns it. A
	 * failure closes @empty.
	 */
	int (*wrap)(struct shared_port *port, const struct pending *pending, int empty);
	/* Takes the request out of its carrier. Fails with -EALREADY if a worker has taken it. */
	int (*unwrap)(struct shared_port *port, const struct pending *pending);
	/* Refuses a request that is in no carrier. */
	void (*reject)(struct shared_port *port, const struct pending *pending);
	/* True if a worker has taken the request. If this is NULL, no offer is quiet. */
	bool (*is_taken)(const struct pending *pending);
};

/* A declared port, with its listens, its workers and the requests between them. */
struct shared_port {
	const struct declaration *declared;
	const struct protocol_ops *ops;
	struct event_base *base;
	struct planner *planner;
	struct listen_set *sets; /* one for each declared address */
	size_t set_count;
	struct holders holders;
	struct event *channel; /* the rdma_cm event channel, once it is open */
	struct event *timer;
	int64_t timer_due;
	TAILQ_HEAD(, worker) workers;
	struct pending_list queue;    /* oldest first */
	struct pending_list on_offer; /* in the order of their offers */
	uint32_t worker_count;
	uint32_t queue_length;
	uint64_t sequence; /* the counter that numbers workers, turns and offers */
	uint64_t handed_over;
	uint64_t queued;
	uint64_t reassigned;
	uint64_t rejected[REJECTIONS];
	int64_t next_warning;
};

/* Takes over a new request. The protocol has set the id, the ends and the parameters in @offer. */
void handover_arrive(struct shared_port *port, const struct wire_offer *offer, int socket);

/* Offers the waiting requests to workers, and deals with those that are overdue. */
void handover_run(struct shared_port *port);
/*
 * Acts on a worker's receipt. Fails with -EBADMSG if the worker owes none. Call handover_run()
 * afterwards.
 */
int handover_receipt(struct worker *worker, const struct wire_receipt *receipt);
/* Finishes the quiet offers that were adopted, so that counts and states are current. */
void handover_settle(struct shared_port *port);
/*
 * Puts the requests that @worker has not adopted back into the queue. Call handover_run()
 * afterwards.
 */
void handover_take_back(struct worker *worker);

/* Looks the waiting requests up again, after the map has changed. */
void handover_follow_map(struct shared_port *port);

/*
 * When the daemon stops, this rejects the waiting requests, and leaves offered ones to their
 * workers.
 */
void handover_abandon(struct shared_port *port);

#endif
