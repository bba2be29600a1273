/* SPDX-License-Identifier: BSD-2-Clause */
#include "mapd/server.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "mapd/client.h"
#include "service/control.h"

#define RESERVED_DESCRIPTORS 512 /* for scans and open devices */
#define MAX_CONNECTIONS 16384

struct server {
	struct daemon *daemon;
	struct varlink varlink;
	struct control_socket control;
	LIST_HEAD(, user) users;
	size_t max_connections;
	bool accepting;
};

/* Clients must never take the descriptors that a scan needs. */
static size_t room_for_connections(void)
{
	const size_t limit = acceptor_raise_limit();

	return MIN(limit - MIN(limit / 2, RESERVED_DESCRIPTORS), MAX_CONNECTIONS);
}

static struct user *find_user(struct server *server, uid_t uid)
{
	struct user *user;

	LIST_FOREACH(user, &server->users, entry)
		if (user->uid == uid)
			return user;
	user = calloc(1, sizeof(*user));
	if (user) {
		user->uid = uid;
		LIST_INSERT_HEAD(&server->users, user, entry);
	}
	return user;
}

static size_t count_connections(const struct server *server)
{
	const struct user *user;
	size_t count = 0;

	LIST_FOREACH(user, &server->users, entry)
		count += user->connections;
	return count;
}

/* A user gets no more connections than are left for the others. */
static const char *find_objection(const struct server *server, const struct user *user)
{
	if (!user)
		return "the daemon is out of memory";
	if (user->connections >= USER_MAX_CONNECTIONS)
		return "a user may have 2048 connections at most";
	if (user->connections + count_connections(server) >= server->max_connections)
		return "this user has its share of the connections that the daemon has descriptors "
		       "for";
	return NULL;
}

static void admit(void *context, int fd, const struct sockaddr_storage *address)
{
	struct server *server = context;
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof(peer);

	(void)address;
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);

	struct user *user = find_user(server, peer.uid);
	const char *objection = find_objection(server, user);
	struct buffer refusal = { 0 };

	if (!objection) {
		client_start(server->daemon->loop, &server->varlink, user, fd);
		return;
	}
	reply_limit(&refusal, objection);
	send(fd, refusal.data, refusal.length, MSG_DONTWAIT | MSG_NOSIGNAL);
	buffer_free(&refusal);
	close(fd);
}

int server_accept(struct server *server, struct error *error)
{
	server->accepting = true;
	return control_accept(&server->control, server->daemon->loop, admit, server, error);
}

int server_open(struct server **opened, struct daemon *daemon, struct error *error)
{
	struct server *server = calloc(1, sizeof(*server));

	*opened = server;
	if (!server)
		return error_set(error, -ENOMEM, "out of memory");
	*server = (struct server){ .daemon = daemon,
				   .control.fd = -1,
				   .max_connections = room_for_connections() };
	if (varlink_open(&server->varlink, daemon) < 0)
		return error_set(error, -ENOMEM, "out of memory");

	const int err =
		control_set_path(&server->control, daemon->publisher.path, RUNTIME_SOCKET, error);

	if (err || control_inherit(&server->control))
		return err;
	return control_listen(&server->control, SOCK_STREAM, error);
}

/* @visit may free the client. */
static void for_each_client(struct server *server,
			    void (*visit)(struct client *client, const void *context),
			    const void *context)
{
	for (struct user *user = LIST_FIRST(&server->users), *next_user; user; user = next_user) {
		next_user = LIST_NEXT(user, entry);
		for (struct client *client = LIST_FIRST(&user->clients), *next; client;
		     client = next) {
			next = LIST_NEXT(client, entry);
			visit(client, context);
		}
		if (!user->connections) {
			LIST_REMOVE(user, entry);
			free(user);
		}
	}
}

static void drop(struct client *client, const void *only_if_left)
{
	if (!only_if_left || client_has_left(client))
		client_free(client);
}

void server_close(struct server *server)
{
	if (!server)
		return;
	for_each_client(server, drop, NULL);
	control_close(&server->control);
	varlink_close(&server->varlink);
	free(server);
}

int server_keep_socket(struct server *server, struct error *error)
{
	for_each_client(server, drop, server);
	if (control_is_intact(&server->control))
		return 0;

	const int err = control_listen(&server->control, SOCK_STREAM, error);

	return err || !server->accepting ? err : server_accept(server, error);
}

struct news {
	const struct snapshot *old;
	const change_list *changes;
};

static void tell_changes(struct client *client, const void *context)
{
	const struct news *news = context;

	client_tell_changes(client, news->old, news->changes);
}

void server_tell_changes(struct server *server, const struct snapshot *old,
			 const change_list *changes)
{
	for_each_client(server, tell_changes, &(const struct news){ old, changes });
}

static void tell_no_map(struct client *client, const void *message)
{
	client_tell_no_map(client, message);
}

void server_tell_no_map(struct server *server, const char *message)
{
	for_each_client(server, tell_no_map, message);
}
