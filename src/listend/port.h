/* SPDX-License-Identifier: BSD-2-Clause */
/* A declared port at work: its listens, its workers, and the requests between them. */
#ifndef LISTEND_PORT_H
#define LISTEND_PORT_H

#include <event2/event.h>

#include "listen/planner.h"
#include "listen/wire.h"
#include "listend/declarations.h"
#include "listend/holders.h"

#define PENDING_MAX_OFFERS 8

/* A request that no worker has adopted yet. */
struct pending {
	struct wire_offer offer;
	int socket;	       /* on TCP; else -1 */
	int carrier;	       /* while it is on offer; else -1 */
	struct worker *worker; /* while it is on offer */
	int64_t arrived;
	int64_t offered;
	int64_t expires;   /* in the queue; INT64_MAX while it is held */
	uint64_t held_for; /* the number of a worker with a backlog, or 0 */
	bool was_sent;
	bool was_queued;
	uint32_t offers; /* one to a worker with a backlog counts only if that declines it */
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
	uint32_t unanswered; /* offers without a receipt, even those taken back */
	uint32_t backlog;    /* as in struct wire_join */
	bool stalled;
	TAILQ_ENTRY(worker) link;
};

enum rejection {
	REJECTED_NO_WORKER, /* none took it in time */
	REJECTED_QUEUE_FULL,
	REJECTED_FAILED, /* its device went away, or memory ran out */
	REJECTIONS
};

/* What differs between rdma_cm and TCP. */
struct protocol_ops {
	struct listen_ops listens;
	/* Puts the request into a new carrier, and returns that. */
	int (*wrap)(struct shared_port *port, const struct pending *pending);
	/* Takes it out again. Fails with -EALREADY if a worker has it. */
	int (*unwrap)(struct shared_port *port, const struct pending *pending);
	/* Refuses a request that is in no carrier. */
	void (*reject)(struct shared_port *port, const struct pending *pending);
	/* Does a part of the next wrap() while no request waits for it. May be NULL. */
	void (*prepare)(struct shared_port *port);
};

extern const struct protocol_ops protocol_rdma;
extern const struct protocol_ops protocol_tcp;

struct shared_port {
	const struct declaration *declared;
	const struct protocol_ops *ops;
	struct event_base *base;
	struct planner *planner;
	struct listen_set *sets; /* one for each declared address */
	size_t set_count;
	struct holders holders;
	struct event *channel; /* rdma_cm's, once it could be opened */
	int next_carrier;      /* an empty one for rdma_cm, or negative */
	struct event *timer;
	int64_t timer_due;
	TAILQ_HEAD(, worker) workers;
	struct pending_list queue;    /* oldest first */
	struct pending_list on_offer; /* in the order of their offers */
	uint32_t worker_count;
	uint32_t queue_length;
	uint64_t sequence; /* numbers workers, turns and offers */
	uint64_t handed_over;
	uint64_t queued;
	uint64_t reassigned;
	uint64_t rejected[REJECTIONS];
	int64_t next_warning;
};

/* The advice of either protocol's listens. */
static inline const char *port_advise(const struct listen_set *set,
				      const struct kernel_listen *listen,
				      char room[PLANNER_ADVICE_SIZE])
{
	struct shared_port *port = set->owner;

	if (planner_holds_back(listen))
		holders_update(&port->holders, set, listen->status);
	return holders_advice(&port->holders, set, listen, room);
}

#endif
