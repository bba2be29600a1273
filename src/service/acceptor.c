/* SPDX-License-Identifier: BSD-2-Clause */
#include "service/acceptor.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/log.h"

#define ACCEPTS_AT_ONCE 32

struct acceptor {
	int socket;
	struct event *input;
	struct event *rest;
	acceptor_handler handler;
	void *context;
	bool short_reported;
};

/* The socket stays readable, so going on would spin. */
static void rest(struct acceptor *acceptor, int cause)
{
	static const struct timeval a_while = { 0, 100000 };

	if (!acceptor->short_reported)
		log_print(LOG_WARNING, "Connections wait in the kernel's queue for now: %s.",
			  strerror(cause));
	acceptor->short_reported = true;
	event_del(acceptor->input);
	evtimer_add(acceptor->rest, &a_while);
}

static void on_rested(evutil_socket_t fd __attribute__((unused)),
		      short what __attribute__((unused)), void *context)
{
	const struct acceptor *acceptor = context;

	event_add(acceptor->input, NULL);
}

static void on_input(evutil_socket_t listening, short what __attribute__((unused)), void *context)
{
	struct acceptor *acceptor = context;

	for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
		struct sockaddr_storage peer = { 0 };
		socklen_t length = sizeof(peer);
		const int socket =
			accept4(listening, (struct sockaddr *)&peer, &length, SOCK_CLOEXEC);

		if (socket >= 0) {
			acceptor->handler(acceptor->context, socket, &peer);
			continue;
		}
		if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)
			rest(acceptor, errno);
		else
			acceptor->short_reported = false;
		return;
	}
}

struct acceptor *acceptor_open(struct event_base *base, int socket, acceptor_handler handler,
			       void *context)
{
	struct acceptor *acceptor = malloc(sizeof(*acceptor));

	if (!acceptor) {
		close(socket);
		return NULL;
	}
	*acceptor = (struct acceptor){
		.socket = socket,
		.input = event_new(base, socket, EV_READ | EV_PERSIST, on_input, acceptor),
		.rest = evtimer_new(base, on_rested, acceptor),
		.handler = handler,
		.context = context,
	};
	if (acceptor->input && acceptor->rest && !event_add(acceptor->input, NULL))
		return acceptor;
	acceptor_close(acceptor);
	return NULL;
}

void acceptor_close(struct acceptor *acceptor)
{
	if (!acceptor)
		return;
	if (acceptor->input)
		event_free(acceptor->input);
	if (acceptor->rest)
		event_free(acceptor->rest);
	close(acceptor->socket);
	free(acceptor);
}
