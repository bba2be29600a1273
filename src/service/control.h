/* SPDX-License-Identifier: BSD-2-Clause */
/* What both daemons need to serve clients: a locked directory, a Unix socket and an acceptor. */
#ifndef SERVICE_CONTROL_H
#define SERVICE_CONTROL_H

#include <event2/event.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "util/error.h"

#define CONTROL_LOCK "lock"

struct acceptor;

/* The handler gets each accepted socket, which is blocking and close-on-exec. */
typedef void (*acceptor_handler)(void *context, int socket, const struct sockaddr_storage *peer);

/*
 * Accepts connections on @socket, and pauses while descriptors are short. @socket must be listening
 * and non-blocking. This takes it over, even if it fails and returns NULL.
 */
struct acceptor *acceptor_open(struct event_base *base, int socket, acceptor_handler handler,
			       void *context);
/* @acceptor may be NULL. */
void acceptor_close(struct acceptor *acceptor);

/* Raises the limit on open descriptors to the hard limit, and returns the new limit. */
size_t acceptor_raise_limit(void);

/* Creates the directory @path unless it exists. Its parent must exist. */
int control_make_directory(const char *path, struct error *error);
/*
 * Creates and locks @directory, and returns the lock's descriptor. Fails with -EBUSY if another
 * @program holds the lock.
 */
int control_lock(const char *directory, const char *program, struct error *error);

/* True if @path still names @file. */
bool control_names_file(const char *path, const struct stat *file);

/*
 * A daemon's Unix socket, to which anyone may connect. Start with fd set to -1 and the rest zero.
 */
struct control_socket {
	struct sockaddr_un address;
	struct stat file;
	struct acceptor *acceptor;
	int fd;
	bool inherited; /* passed in by systemd, which owns the socket file */
};

/* Sets the socket's path, and creates nothing. Fails with -ENAMETOOLONG. */
int control_set_path(struct control_socket *control, const char *directory, const char *name,
		     struct error *error);
/* Listens on the path, and replaces any earlier socket. Call it with the directory locked. */
int control_listen(struct control_socket *control, int type, struct error *error);
/* Uses the stream socket that systemd passed in. Returns false if there is none. */
bool control_inherit(struct control_socket *control);
/* Starts to accept connections. Until then they wait in the backlog. */
int control_accept(struct control_socket *control, struct event_base *base,
		   acceptor_handler handler, void *context, struct error *error);
/* True if the path still leads to this socket. */
bool control_is_intact(const struct control_socket *control);
void control_close(struct control_socket *control);

#endif
