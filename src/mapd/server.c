/* SPDX-License-Identifier: BSD-2-Clause */
#include "mapd/server.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "mapd/client.h"

#define RESERVED_DESCRIPTORS 512 /* for scans and open devices */
#define MAX_CONNECTIONS 16384
#define ACCEPTS_AT_A_TIME 64

struct server {
	struct daemon *daemon;
	struct varlink varlink;
	struct sockaddr_un address;
	struct event *acceptable;
	struct event *pause;
	LIST_HEAD(, user) users;
	size_t max_connections;
	int fd;
	bool inherited;
	bool accepting;
};

/* Clients must never take the descriptors that a scan needs. */
static size_t room_for_connections(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	getrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_cur > MAX_CONNECTIONS + RESERVED_DESCRIPTORS)
		return MAX_CONNECTIONS;
	return limit.rlim_cur > 2 * RESERVED_DESCRIPTORS ? limit.rlim_cur - RESERVED_DESCRIPTORS
							 : limit.rlim_cur / 2;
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

static void admit(struct server *server, int fd)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof(peer);

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);

	struct user *user = find_user(server, peer.uid);
	const char *objection = find_objection(server, user);
	struct buffer refusal = { 0 };

	if (!objection) {
		client_start(server->daemon->loop, &server->varlink, user, fd);
		return;
	}
	reply_limit(&refusal, objection);
	send(fd, refusal.data, refusal.length, MSG_NOSIGNAL);
	buffer_free(&refusal);
	close(fd);
}

static void on_acceptable(evutil_socket_t listener, short what, void *context)
{
	static const struct timeval moment = { .tv_usec = 100000 };
	struct server *server = context;

	(void)what;
	for (int32_t i = 0; i < ACCEPTS_AT_A_TIME; i++) {
		const int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0) {
			admit(server, fd);
			continue;
		}
		/* The socket stays readable, and to try again at once would spin. */
		if (scan_out_of_resources(-errno)) {
			event_del(server->acceptable);
			event_add(server->pause, &moment);
		}
		return;
	}
}

static void on_pause_over(evutil_socket_t fd, short what, void *context)
{
	(void)fd, (void)what;
	server_accept(context);
}

void server_accept(struct server *server)
{
	server->accepting = true;
	if (server->acceptable)
		event_add(server->acceptable, NULL);
}

static void stop_listening(struct server *server)
{
	if (server->acceptable)
		event_free(server->acceptable);
	if (server->fd >= 0)
		close(server->fd);
	server->acceptable = NULL;
	server->fd = -1;
	server->inherited = false;
}

static int watch_socket(struct server *server, struct error *error)
{
	server->acceptable = event_new(server->daemon->loop, server->fd, EV_READ | EV_PERSIST,
				       on_acceptable, server);
	if (!server->acceptable)
		return error_set(error, -ENOMEM, "out of memory");
	event_priority_set(server->acceptable, PRIORITY_CLIENTS);
	if (server->accepting)
		server_accept(server);
	return 0;
}

/* The directory is locked, so a socket that is there is a dead daemon's. */
static int start_listening(struct server *server, struct error *error)
{
	const char *path = server->address.sun_path;

	unlink(path);
	server->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (server->fd < 0 ||
	    bind(server->fd, (const struct sockaddr *)&server->address, sizeof(server->address)) <
		    0 ||
	    chmod(path, 0666) < 0 || listen(server->fd, SOMAXCONN) < 0)
		return error_wrap(error, negative_errno(), "cannot listen on %s", path);
	return watch_socket(server, error);
}

static bool inherit_socket(struct server *server)
{
	if (sd_listen_fds(1) != 1 ||
	    sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) <= 0)
		return false;
	server->fd = SD_LISTEN_FDS_START;
	server->inherited = true;
	fcntl(server->fd, F_SETFL, O_NONBLOCK);
	return true;
}

int server_open(struct server **opened, struct daemon *daemon, struct error *error)
{
	struct server *server = calloc(1, sizeof(*server));

	*opened = server;
	if (!server)
		return error_set(error, -ENOMEM, "out of memory");
	*server = (struct server){ .daemon = daemon,
				   .address.sun_family = AF_UNIX,
				   .max_connections = room_for_connections(),
				   .fd = -1 };
	server->pause = evtimer_new(daemon->loop, on_pause_over, server);
	if (varlink_open(&server->varlink, daemon) < 0 || !server->pause)
		return error_set(error, -ENOMEM, "out of memory");
	if (snprintf(server->address.sun_path, sizeof(server->address.sun_path),
		     "%s/" RUNTIME_SOCKET,
		     daemon->publisher.path) >= (int)sizeof(server->address.sun_path))
		return error_set(error, -ENAMETOOLONG,
				 "the runtime directory's path is too long for a "
				 "socket, which allows 99 bytes: %s",
				 daemon->publisher.path);
	return inherit_socket(server) ? watch_socket(server, error)
				      : start_listening(server, error);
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
	if (server->fd >= 0 && !server->inherited &&
	    publisher_is_intact(&server->daemon->publisher))
		unlink(server->address.sun_path);
	stop_listening(server);
	if (server->pause)
		event_free(server->pause);
	varlink_close(&server->varlink);
	free(server);
}

int server_keep_socket(struct server *server, struct error *error)
{
	for_each_client(server, drop, server);
	if (server->acceptable && access(server->address.sun_path, F_OK) == 0)
		return 0;
	stop_listening(server);
	return start_listening(server, error);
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
