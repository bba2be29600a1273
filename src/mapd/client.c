/* SPDX-License-Identifier: BSD-2-Clause */
#include "mapd/client.h"

#include <stdlib.h>
#include <unistd.h>

#define READ_SIZE 8192
#define KEPT_BUFFER 4096 /* a larger one is freed as soon as it is empty */

static void charge(struct client *client)
{
	const size_t held = client->in.length + client->out.length;

	client->user->queued += held - client->charged;
	client->charged = held;
}

void client_free(struct client *client)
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
 * Sends what it can and decides what to wait for. Nothing is read while a reply is unsent, so a
 * client that never reads holds one reply. Further requests wait for the loop's next round.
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
	reply_limit(&client->out, message);
	buffer_free(&client->in);
	client->session.watching = false;
	client->closing = true;
}

static void answer_next(struct client *client)
{
	const size_t length = strlen(client->in.data);

	if (length > CLIENT_MAX_REQUEST) {
		refuse(client, "a request may be 64 KiB long at most");
		return;
	}
	if (!user_has_room(client)) {
		refuse(client, "this user has 64 MiB of unread replies");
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
		refuse(client, "a request may be 64 KiB long at most");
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
			refuse(client, "this user has 64 MiB of unread replies");
	}
	proceed(client);
}

void client_start(struct event_base *loop, struct varlink *varlink, struct client_list *list,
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

bool client_has_left(const struct client *client)
{
	return client->ended && send(client->fd, "", 0, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 &&
	       errno == EPIPE;
}

void client_tell_changes(struct client *client, const struct snapshot *old,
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

void client_tell_no_map(struct client *client, const char *message)
{
	if (!client->session.watching || client->behind)
		return;
	watch_write_no_map(&client->out, message);
	client->behind = true;
	proceed(client);
}
