/* SPDX-License-Identifier: BSD-2-Clause */
/* The control socket: who may connect, and how much each user may ask of it. */
#ifndef MAPD_SERVER_H
#define MAPD_SERVER_H

#include "mapd/daemon.h"
#include "query/changes.h"

/* Listens in the daemon's directory, or takes systemd's socket. Close it either way. */
int server_open(struct server **opened, struct daemon *daemon, struct error *error);
void server_close(struct server *server);

/* Begins to take connections. After a failure, server_keep_socket() tries again. */
int server_accept(struct server *server, struct error *error);
/* Call now and then: listens again if the file is gone, and forgets clients that are. */
int server_keep_socket(struct server *server, struct error *error);

/* Tells watchers what changed since @old. With @changes NULL they get the whole state again. */
void server_tell_changes(struct server *server, const struct snapshot *old,
			 const change_list *changes);
void server_tell_no_map(struct server *server, const char *message);

/* How many devices can be held open beside the most connections that are accepted. */
size_t server_room_for_devices(void);

#endif
