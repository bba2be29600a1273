/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens and closes a declared port, and adds workers to it. */
#ifndef LISTEND_PORT_H
#define LISTEND_PORT_H

#include "listend/handover.h"

#define SHARED_PORT_MAX_WORKERS 1024
#define SHARED_PORT_MAX_BACKLOG 1024 /* for one worker; the kernel's default max_backlog */

/* Starts to listen on a declared port. Call shared_port_close() even if this fails. */
int shared_port_open(struct shared_port *port, const struct declaration *declared,
		     struct planner *planner, struct event_base *base);
void shared_port_close(struct shared_port *port);

/* Adds a worker to the port. On success the port owns @socket. */
int shared_port_join(struct shared_port *port, int socket, const struct ucred *who,
		     const struct wire_join *join);

/* Explains why a listen has failed, on either protocol. */
const char *port_advise(const struct listen_set *set, const struct kernel_listen *listen,
			char room[PLANNER_ADVICE_SIZE]);

#endif
