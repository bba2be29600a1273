/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Serves the control socket: admits clients within each user's limits, and moves their requests and
 * replies without ever blocking.
 */
#include "mapd/server.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/types.h>
#include <unistd.h>

#include "mapd/varlink.h"
#include "service/control.h"

#define CLIENT_MAX_REQUEST (64 << 10)
#define CLIENT_MAX_WATCH_QUEUE (256 << 10) /* beyond this, a watcher gets a resync instead */
#define USER_MAX_CONNECTIONS 2048
#define USER_MAX_QUEUE (64 << 20) /* total of unread replies and unfinished requests */
#define RESERVED_DESCRIPTORS 512  /* for scans and open devices */
#define OWN_DESCRIPTORS 24	  /* the part of the reserve that is not for devices */
#define MAX_CONNECTIONS 16384

#define REQUEST_TOO_LONG "the request is longer than the limit of 64 KiB"
#define QUEUE_TOO_LONG "this user has reached the limit of 64 MiB of unread replies"

#define READ_SIZE 8192
#define KEPT_BUFFER 4096 /* a larger one is freed as soon as it is empty */

struct user {
	LIST_ENTRY(user) entry;
	size_t connections;
	size_t queued;
	uid_t uid;
};

struct client {
	LIST_ENTRY(client) entry;
	struct user *user;
	struct varlink *varlink;
	struct event *readable;
	struct event *writable;
	struct buffer in;
	struct buffer out;
	struct varlink_session session;
	size_t sent;	/* bytes of out that have been sent */
	size_t charged; /* its share of user->queued */
	int fd;
	bool ended;   /* it has shut down its sending side */
	bool closing; /* close the connection once out is sent */
	bool behind;  /* a watcher that has missed changes */
};

LIST_HEAD(client_list, client);

struct server {
	struct daemon *daemon;
	struct varlink varlink;
	struct control_socket control;
	LIST_HEAD(, user) users;
	struct client_list clients;
	size_t max_connections;
	bool accepting;
};

static void charge(struct client *client)
{
	const size_t held = client->in.length + client->out.length;

	client->user->queued += held - client->charged;
	client->charged = held;
}

static void client_free(struct client *client)
{
	buffer_free(&client->in);
	buffer_free(&client->out);
	charge(client);
	client->user->connections--;
	LIST_REMOVE(client, entry);
	if (client->readable)
		event_free(client->readable);
	if (client->writable)
		event_free(client->writable);
	close(client->fd);
	free(client);
}

/*
 * A watcher may shut down its sending side and keep reading. No event reports its exit after that,
 * so an empty send tests for it.
 */
static bool client_has_left(const struct client *client)
{
	return client->ended && send(client->fd, "", 0, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 &&
	       errno == EPIPE;
}

static void empty(struct buffer *buffer)
{
	if (buffer->capacity > KEPT_BUFFER)
		buffer_free(buffer);
	else
		buffer_clear(buffer);
}

/* Returns false if the connection is broken. */
static bool send_output(struct client *client)
{
	while (client->sent < client->out.length) {
		const ssize_t sent =
			send(client->fd, client->out.data + client->sent,
			     client->out.length - client->sent, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent < 0)
			return errno == EAGAIN || errno == EINTR;
		client->sent += (size_t)sent;
	}
	client->sent = 0;
	empty(&client->out);
	return true;
}

static bool has_request(const struct client *client)
{
	return !client->session.watching && !client->closing && client->in.length &&
	       memchr(client->in.data, '\0', client->in.length);
}

static bool user_has_room(const struct client *client)
{
	return client->user->queued < USER_MAX_QUEUE;
}

static bool needs_resync(const struct client *client)
{
	return client->behind && client->session.watching && daemon_map(client->varlink->daemon);
}

static void want(struct event *event, bool wanted)
{
	if (wanted == (event_pending(event, EV_READ | EV_WRITE, NULL) != 0))
		return;
	if (wanted)
		event_add(event, NULL);
	else
		event_del(event);
}

/*
 * Sends what it can, and decides what to wait for. It may free the client. Nothing is read while a
 * reply is unsent, so a client that never reads holds only one reply. Further requests wait for the
 * event loop's next round.
 */
static void proceed(struct client *client)
{
	const bool sound = !client->in.failed && !client->out.failed && send_output(client);
	const bool busy = client->out.length || has_request(client) || needs_resync(client);

	if (!sound ||
	    (!busy && (client->closing || (client->ended && !client->session.watching)))) {
		client_free(client);
		return;
	}
	charge(client);
	want(client->writable, busy);
	want(client->readable, !busy && !client->ended);
}

static void refuse(struct client *client, const char *message)
{
	varlink_reply_limit(&client->out, message);
	buffer_free(&client->in);
	client->session.watching = false;
	client->closing = true;
}

static void answer_next(struct client *client)
{
	const size_t length = strlen(client->in.data);

	if (length > CLIENT_MAX_REQUEST) {
		refuse(client, REQUEST_TOO_LONG);
		return;
	}
	if (!user_has_room(client)) {
		refuse(client, QUEUE_TOO_LONG);
		return;
	}
	varlink_call(client->varlink, &client->session, client->in.data, length, &client->out);
	client->in.length -= length + 1;
	memmove(client->in.data, client->in.data + length + 1, client->in.length + 1);
	if (!client->in.length)
		empty(&client->in);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	struct client *client = context;
	char chunk[READ_SIZE];
	const ssize_t length = recv(fd, chunk, sizeof(chunk), MSG_DONTWAIT);

	(void)what;
	if (length < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	client->ended = length == 0;
	if (length < 0 || client_has_left(client)) {
		client_free(client);
		return;
	}
	if (!client->session.watching)
		buffer_add(&client->in, chunk, (size_t)length);
	if (has_request(client))
		answer_next(client);
	else if (client->in.length > CLIENT_MAX_REQUEST)
		refuse(client, REQUEST_TOO_LONG);
	proceed(client);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
	struct client *client = context;

	(void)fd, (void)what;
	if (!client->out.length && has_request(client)) {
		answer_next(client);
	} else if (!client->out.length && needs_resync(client)) {
		client->behind = false;
		if (user_has_room(client))
			watch_write_resync(client->varlink, &client->session, &client->out);
		else
			refuse(client, QUEUE_TOO_LONG);
	}
	proceed(client);
}

/* Takes over @fd. The client frees itself when its connection ends. */
static void client_start(struct event_base *loop, struct varlink *varlink, struct client_list *list,
			 struct user *user, int fd)
{
	struct client *client = calloc(1, sizeof(*client));

	if (!client) {
		close(fd);
		return;
	}
	*client = (struct client){ .user = user, .varlink = varlink, .fd = fd };
	LIST_INSERT_HEAD(list, client, entry);
	user->connections++;
	client->readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, client);
	client->writable = event_new(loop, fd, EV_WRITE | EV_PERSIST, on_writable, client);
	if (!client->readable || !client->writable || event_add(client->readable, NULL) < 0)
		client_free(client);
}

static void client_tell_changes(struct client *client, const struct snapshot *old,
				const change_list *changes)
{
	if (!client->session.watching)
		return;
	client->behind |=
		!changes || client->out.length > CLIENT_MAX_WATCH_QUEUE || !user_has_room(client);
	if (!client->behind)
		watch_write_changes(client->varlink, &client->session, old, changes, &client->out);
	proceed(client);
}

static void client_tell_no_map(struct client *client, const char *message)
{
	if (!client->session.watching || client->behind)
		return;
	watch_write_no_map(&client->out, message);
	client->behind = true;
	proceed(client);
}

/* Returns how many descriptors to keep back, so that clients cannot starve a scan. */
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

/* Returns why @user may not connect, or NULL. A user gets no more connections than remain free. */
static const char *find_objection(const struct server *server, const struct user *user)
{
	if (!user)
		return "the daemon is out of memory";
	if (user->connections >= USER_MAX_CONNECTIONS)
		return "this user has reached the limit of 2048 connections";
	if (user->connections + count_connections(server) >= server->max_connections)
		return "the daemon is short of file descriptors, and this user already has "
		       " its share of connections";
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
	varlink_reply_limit(&refusal, objection);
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

/* Loops over the clients. The loop's body may free the current one. */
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
