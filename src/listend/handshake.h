/* SPDX-License-Identifier: BSD-2-Clause */
/* Connections to the daemon's socket, until they have joined a port or have their report. */
#ifndef LISTEND_HANDSHAKE_H
#define LISTEND_HANDSHAKE_H

#include "listend/shared_port.h"

#define HANDSHAKES_MAX_PER_USER 64

/* Start with the first three members set and the rest zero. */
struct handshakes {
	struct event_base *base;
	struct shared_port *ports;
	size_t port_count;
	LIST_HEAD(, handshake) clients;
	int64_t next_warning;
};

/* An acceptor_handler, whose @context is a struct handshakes. */
void handshakes_admit(void *context, int socket, const struct sockaddr_storage *peer);
void handshakes_close(struct handshakes *handshakes);

#endif
