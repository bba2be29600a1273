/* SPDX-License-Identifier: BSD-2-Clause */
#include "mapd/server.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "mapd/client.h"
#include "service/control.h"

#define RESERVED_DESCRIPTORS 512 /* for scans and open devices */
#define OWN_DESCRIPTORS 24	 /* of those, for all but the devices */
#define MAX_CONNECTIONS 16384

struct server {
	struct daemon *daemon;
	struct varlink varlink;
	struct control_socket control;
	LIST_HEAD(, user) users;
	struct client_list clients;
	size_t max_connections;
	bool accepting;
};

/* Clients must never take the descriptors that a scan needs. */
static size_t reserve_of(size_t limit)
{
	return MAX(MIN(limit / 2, RESERVED_DESCRIPTORS), limit - MIN(limit, MAX_CONNECTIONS));
}

static size_t room_for_connections(void)
{
	const size_t limit = acceptor_raise_limit();

	return limit - reserve_of(limit);
}

size_t server_room_for_devices(void)
{
	const size_t reserve = reserve_of(acceptor_raise_limit());

	return (reserve - MIN(reserve, OWN_DESCRIPTORS)) / 2;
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
		return "this user has its share of the daemon's descriptors";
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
		client_start(server->daemon->loop, &server->varlink, &server->clients, user, fd);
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

/* The body may free the client. */
#define FOR_EACH_CLIENT(each, server)                                         \
	for (struct client * (each) = LIST_FIRST(&(server)->clients), *next_; \
	     (each) && (next_ = LIST_NEXT(each, entry), true); (each) = next_)

static void drop_clients(struct server *server, bool all)
{
	FOR_EACH_CLIENT(client, server)
		if (all || client_has_left(client))
			client_free(client);
	for (struct user *user = LIST_FIRST(&server->users), *next; user; user = next) {
		next = LIST_NEXT(user, entry);
		if (!user->connections) {
			LIST_REMOVE(user, entry);
			free(user);
		}
	}
}

void server_close(struct server *server)
{
	if (!server)
		return;
	drop_clients(server, true);
	control_close(&server->control);
	varlink_close(&server->varlink);
	free(server);
}

int server_keep_socket(struct server *server, struct error *error)
{
	drop_clients(server, false);
	if (control_is_intact(&server->control))
		return 0;

	const int err = control_listen(&server->control, SOCK_STREAM, error);

	return err || !server->accepting ? err : server_accept(server, error);
}

void server_tell_changes(struct server *server, const struct snapshot *old,
			 const change_list *changes)
{
	FOR_EACH_CLIENT(client, server)
		client_tell_changes(client, old, changes);
}

void server_tell_no_map(struct server *server, const char *message)
{
	FOR_EACH_CLIENT(client, server)
		client_tell_no_map(client, message);
}
