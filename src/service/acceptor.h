/* SPDX-License-Identifier: BSD-2-Clause */
/* A listening socket in the event loop, which pauses while descriptors are short. */
#ifndef SERVICE_ACCEPTOR_H
#define SERVICE_ACCEPTOR_H

#include <event2/event.h>
#include <sys/socket.h>

struct acceptor;

/* Gets each new socket, which blocks and is close-on-exec. */
typedef void (*acceptor_handler)(void *context, int socket, const struct sockaddr_storage *peer);

/* Takes @socket, which listens and does not block, even if it fails with NULL. */
struct acceptor *acceptor_open(struct event_base *base, int socket, acceptor_handler handler,
			       void *context);
/* NULL is allowed. */
void acceptor_close(struct acceptor *acceptor);

/* Raises the limit on descriptors as far as it may, and returns it. */
size_t acceptor_raise_limit(void);

#endif
