/* SPDX-License-Identifier: BSD-2-Clause */
/* Opening a declared port, and joining it. */
#ifndef LISTEND_SHARED_PORT_H
#define LISTEND_SHARED_PORT_H

#include "listend/port.h"

#define SHARED_PORT_MAX_WORKERS 1024
#define SHARED_PORT_MAX_BACKLOG 1024 /* of a worker; the default of the kernel's max_backlog */

/* Call shared_port_close() even if it fails. */
int shared_port_open(struct shared_port *port, const struct declaration *declared,
		     struct planner *planner, struct event_base *base);
void shared_port_close(struct shared_port *port);

/* Takes @socket if it succeeds. */
int shared_port_join(struct shared_port *port, int socket, const struct ucred *who,
		     const struct wire_join *join);

#endif
