/* SPDX-License-Identifier: BSD-2-Clause */
/* A request's path from its arrival to a worker, or to its rejection. */
#ifndef LISTEND_HANDOVER_H
#define LISTEND_HANDOVER_H

#include "listend/port.h"

/* Takes over a new request, of which the protocol has set the id, the ends and what was asked. */
void handover_arrive(struct shared_port *port, const struct wire_offer *offer, int socket);

/* Offers what waits, and acts on what is overdue. Call after each of the next two. */
void handover_run(struct shared_port *port);
void handover_receipt(struct worker *worker, const struct wire_receipt *receipt);
/* Puts what @worker has not adopted back into the queue. */
void handover_take_back(struct worker *worker);

/* Gives the requests that wait their answers from a new map. */
void handover_follow_map(struct shared_port *port);

/* For the daemon's end: rejects what waits, and leaves what is on offer to its worker. */
void handover_abandon(struct shared_port *port);

#endif
