/* SPDX-License-Identifier: BSD-2-Clause */
/* A daemon's directory, its lock, and the Unix socket there, to which anyone may connect. */
#ifndef SERVICE_CONTROL_H
#define SERVICE_CONTROL_H

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "service/acceptor.h"
#include "util/error.h"

#define CONTROL_LOCK "lock"

/* Makes @path, whose parent must exist, unless it is there. */
int control_make_directory(const char *path, struct error *error);
/* Makes @directory and returns its lock, a descriptor. -EBUSY: another @program has it. */
int control_lock(const char *directory, const char *program, struct error *error);

/* Whether @path still names @file. */
bool control_names_file(const char *path, const struct stat *file);

/* Start with the fd -1 and the rest zero. */
struct control_socket {
	struct sockaddr_un address;
	struct stat file;
	struct acceptor *acceptor;
	int fd;
	bool inherited; /* from systemd, which keeps the file */
};

/* Fails with -ENAMETOOLONG, before anything is made. */
int control_set_path(struct control_socket *control, const char *directory, const char *name,
		     struct error *error);
/* Listens, in place of any earlier socket. Call it with the directory locked. */
int control_listen(struct control_socket *control, int type, struct error *error);
/* Takes the stream socket that systemd passed instead. Returns whether there is one. */
bool control_inherit(struct control_socket *control);
/* Begins to take connections, which until then wait in the backlog. */
int control_accept(struct control_socket *control, struct event_base *base,
		   acceptor_handler handler, void *context, struct error *error);
/* Whether clients can still find the socket. */
bool control_is_intact(const struct control_socket *control);
void control_close(struct control_socket *control);

#endif
