/* SPDX-License-Identifier: BSD-2-Clause */
#include "service/acceptor.h"

#include <errno.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/log.h"

/* libevent accepts until the queue is empty, so a flood would keep it from all other events. */
#define ACCEPTS_AT_ONCE 32
#define SHORTAGE (100 * MILLISECOND)

struct acceptor {
	struct evconnlistener *listener;
	struct event *resume;
	acceptor_handler handler;
	void *context;
	uint32_t accepted;
	int64_t next_warning;
};

static void pause_for(const struct acceptor *acceptor, int64_t delay)
{
	const struct timeval timeout = clock_timeval(delay);

	evconnlistener_disable(acceptor->listener);
	evtimer_add(acceptor->resume, &timeout);
}

static void on_resume(evutil_socket_t fd, short what, void *context)
{
	const struct acceptor *acceptor = context;

	(void)fd, (void)what;
	evconnlistener_enable(acceptor->listener);
}

/* The socket stays readable, so to go on at once would spin. */
static void on_error(struct evconnlistener *listener, void *context)
{
	struct acceptor *acceptor = context;
	const int cause = errno;

	(void)listener;
	if (cause != EMFILE && cause != ENFILE && cause != ENOMEM && cause != ENOBUFS)
		return;
	if (log_is_due(&acceptor->next_warning))
		log_print(LOG_WARNING, "Connections wait in the kernel's queue for now: %s.",
			  strerror(cause));
	pause_for(acceptor, SHORTAGE);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t socket,
		      struct sockaddr *address, int length, void *context)
{
	struct acceptor *acceptor = context;
	struct sockaddr_storage peer = { 0 };

	(void)listener;
	memcpy(&peer, address, (size_t)length);
	if (++acceptor->accepted % ACCEPTS_AT_ONCE == 0)
		pause_for(acceptor, 0);
	acceptor->handler(acceptor->context, socket, &peer);
}

struct acceptor *acceptor_open(struct event_base *base, int socket, acceptor_handler handler,
			       void *context)
{
	const unsigned int flags =
		LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_LEAVE_SOCKETS_BLOCKING;
	struct acceptor *acceptor = calloc(1, sizeof(*acceptor));

	if (acceptor)
		*acceptor = (struct acceptor){ .resume = evtimer_new(base, on_resume, acceptor),
					       .handler = handler,
					       .context = context };
	if (acceptor && acceptor->resume)
		acceptor->listener =
			evconnlistener_new(base, on_accept, acceptor, flags, 0, socket);
	if (acceptor && acceptor->listener) {
		evconnlistener_set_error_cb(acceptor->listener, on_error);
		return acceptor;
	}
	acceptor_close(acceptor);
	close(socket);
	return NULL;
}

void acceptor_close(struct acceptor *acceptor)
{
	if (acceptor && acceptor->listener)
		evconnlistener_free(acceptor->listener);
	if (acceptor && acceptor->resume)
		event_free(acceptor->resume);
	free(acceptor);
}

size_t acceptor_raise_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }) == 0)
		return limit.rlim_max;
	return limit.rlim_cur;
}
