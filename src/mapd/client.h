/* SPDX-License-Identifier: BSD-2-Clause */
/* One connection to the control socket: requests in, replies out, and never a wait. */
#ifndef MAPD_CLIENT_H
#define MAPD_CLIENT_H

#include <event2/event.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "mapd/varlink.h"

#define CLIENT_MAX_REQUEST (64 << 10)
#define CLIENT_MAX_WATCH_QUEUE (256 << 10) /* then changes are dropped, and a resync follows */
#define USER_MAX_CONNECTIONS 2048
#define USER_MAX_QUEUE (64 << 20) /* unread replies and unfinished requests, in all */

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
	size_t sent;	/* of out */
	size_t charged; /* its share of user->queued */
	int fd;
	bool ended;   /* it has shut down its sending side */
	bool closing; /* once out is sent */
	bool behind;  /* a watcher that has missed changes */
};

LIST_HEAD(client_list, client);

/* Takes over @fd. The client frees itself when its connection ends. */
void client_start(struct event_base *loop, struct varlink *varlink, struct client_list *list,
		  struct user *user, int fd);
void client_free(struct client *client);

/* A watcher may shut down its sending side and go on reading. Its end then makes no event. */
bool client_has_left(const struct client *client);

/* For a watcher, as server_tell_changes() and server_tell_no_map(). These may free it. */
void client_tell_changes(struct client *client, const struct snapshot *old,
			 const change_list *changes);
void client_tell_no_map(struct client *client, const char *message);

#endif
