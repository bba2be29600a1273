/* SPDX-License-Identifier: BSD-2-Clause */
/* The clients of rdma-listend's socket, until each has joined a port or has got its report. */
#ifndef LISTEND_HANDSHAKE_H
#define LISTEND_HANDSHAKE_H

#include "listend/port.h"

#define HANDSHAKES_MAX_PER_USER 64

/*
 * The clients that have not joined a port. Start with the first three members set and the rest
 * zero.
 */
struct handshakes {
	struct event_base *base;
	struct shared_port *ports;
	size_t port_count;
	LIST_HEAD(, handshake) clients;
	int64_t next_warning;
};

/* Takes a new client. This is an acceptor_handler, and @context is a struct handshakes. */
void handshakes_admit(void *context, int socket, const struct sockaddr_storage *peer);
void handshakes_close(struct handshakes *handshakes);

#endif
