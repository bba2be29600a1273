/* SPDX-License-Identifier: BSD-2-Clause */
/* Serves the control socket, and limits how much each user may ask of it. */
#ifndef MAPD_SERVER_H
#define MAPD_SERVER_H

#include "mapd/daemon.h"
#include "query/changes.h"

/* Listens in the runtime directory, or takes systemd's socket. Close it even after a failure. */
int server_open(struct server **opened, struct daemon *daemon, struct error *error);
void server_close(struct server *server);

/* Starts accepting connections. After a failure, server_keep_socket() tries again. */
int server_accept(struct server *server, struct error *error);
/* Call this periodically. It recreates a deleted socket file, and drops clients that have left. */
int server_keep_socket(struct server *server, struct error *error);

/* Tells watchers what changed since @old. With @changes NULL they get the whole state again. */
void server_tell_changes(struct server *server, const struct snapshot *old,
			 const change_list *changes);
void server_tell_no_map(struct server *server, const char *message);

/* Returns how many devices can be held open while the socket has all the connections it allows. */
size_t server_room_for_devices(void);

#endif
