/* SPDX-License-Identifier: BSD-2-Clause */
/* Connections to the daemon's socket, until they have joined a port or have their report. */
#ifndef LISTEND_HANDSHAKE_H
#define LISTEND_HANDSHAKE_H

#include "listend/shared_port.h"

#define RECEPTION_MAX_PER_USER 64

/* Start with the first three members set and the rest zero. */
struct reception {
	struct event_base *base;
	struct shared_port *ports;
	size_t port_count;
	LIST_HEAD(, visitor) visitors;
	int64_t next_complaint;
};

/* An acceptor_handler, whose @context is the reception. */
void reception_admit(void *context, int socket, const struct sockaddr_storage *peer);
void reception_close(struct reception *reception);

#endif
