/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/serve/serve.h"

#include <limits.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <sys/param.h>

#include "ctl/commands/ping/serve/listens.h"
#include "ctl/commands/ping/serve/sessions.h"
#include "ctl/common/signals.h"
#include "util/clock.h"
#include "util/fd.h"

struct ping_server {
	struct invocation *invocation;
	struct ping_listens listens;
	struct sessions sessions;
	int signals;
	int64_t idle;
	int64_t last_request;
};

static const struct message welcome = { .kind = MESSAGE_WELCOME };

/* A datagram service's request is only a question, and its reject carries the answer. */
static void take_request(struct ping_server *server, const struct ucma_event *event)
{
	const int channel = server->sessions.channel;
	struct message message;
	const bool is_sound =
		message_read(&message, event->params.private_data, event->params.private_data_len);

	if (is_sound && event->service == UCMA_DATAGRAM && message.kind == MESSAGE_HELLO) {
		sessions_reject(channel, event->id, &welcome);
	} else if (is_sound && event->service == UCMA_CONNECTED &&
		   message.kind == MESSAGE_REQUEST) {
		server->last_request = clock_now();
		sessions_take(&server->sessions, event->id, &message);
	} else {
		sessions_reject(channel, event->id, NULL);
	}
}

static void take_event(struct ping_server *server)
{
	struct ucma_event event;

	if (ucma_get_event(server->sessions.channel, &event))
		return;
	if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST)
		take_request(server, &event);
	else if (event.type != RDMA_CM_EVENT_ESTABLISHED)
		sessions_end(&server->sessions, event.id);
}

/* The answer is no longer than the question, and is not one itself. */
static void answer_hello(int fd)
{
	struct sockaddr_storage from;
	socklen_t from_length = sizeof(from);
	uint8_t bytes[MESSAGE_SIZE];
	const ssize_t length =
		recvfrom(fd, bytes, sizeof(bytes), 0, (struct sockaddr *)&from, &from_length);

	if (length < 0 || !message_is(MESSAGE_HELLO, bytes, (size_t)length))
		return;
	message_write(&welcome, bytes);
	sendto(fd, bytes, sizeof(bytes), 0, (struct sockaddr *)&from, from_length);
}

static int follow_map(struct ping_server *server)
{
	return listens_follow(&server->listens, &server->invocation->source.map,
			      &server->invocation->filters);
}

/* While there is no map, the listens stay as they are. */
static void take_change(struct ping_server *server)
{
	struct source *source = &server->invocation->source;

	if (rdmamap_watch_read(source->watch) > 0 && !source_reload(source, &(struct error){ "" }))
		follow_map(server);
}

/* Returns false once it is time to stop. */
static bool serve_once(struct ping_server *server)
{
	const int64_t stop_at = server->last_request + server->idle;
	const int64_t next = sessions_expire(&server->sessions, clock_now());
	const int64_t wait = clock_until(MIN(next, stop_at));
	struct epoll_event ready;

	if (clock_now() >= stop_at)
		return false;
	if (epoll_wait(server->listens.epoll, &ready, 1,
		       (int)MIN(wait / MILLISECOND + 1, INT_MAX)) <= 0)
		return true;

	const int fd = (int)ready.data.u32;

	if (fd == server->signals)
		return false;
	if (fd == server->sessions.channel)
		take_event(server);
	else if (fd == rdmamap_watch_fd(server->invocation->source.watch))
		take_change(server);
	else
		answer_hello(fd);
	return true;
}

static int open_descriptors(struct ping_server *server)
{
	const int fds[] = { server->signals, server->sessions.channel,
			    rdmamap_watch_fd(server->invocation->source.watch) };
	int err = 0;

	if (server->sessions.channel < 0)
		return fail(STATUS_NO_ANSWER,
			    "cannot open " UCMA_PATH ": %s. It needs the module rdma_ucm.",
			    strerror(-server->sessions.channel));
	for (size_t i = 0; !err && i < ARRAY_SIZE(fds); i++)
		err = fd_poll_for(server->listens.epoll, fds[i], (uint32_t)fds[i]);
	return err ? fail(STATUS_NO_MAP, "cannot wait for requests: %s", strerror(-err))
		   : STATUS_OK;
}

static int start(struct ping_server *server)
{
	const int failures = follow_map(server);
	const size_t count = server->listens.list.count;

	if (failures < 0)
		return fail_out_of_memory();
	if (!count && failures)
		return STATUS_NO_ANSWER;
	if (!count)
		return fail(
			STATUS_NO_ANSWER,
			"no active RDMA port has an address to listen on; see rdma-mapctl show");
	printf("Serving on port %d of %zu address%s, until %g s pass without a test.\n",
	       server->listens.port, count, count == 1 ? "" : "es", (double)server->idle / SECOND);
	fflush(stdout);
	server->last_request = clock_now();
	return STATUS_OK;
}

int ping_serve(struct invocation *invocation, uint16_t port, int64_t idle)
{
	const int channel = ucma_open();
	struct ping_server server = {
		.invocation = invocation,
		.listens = { .channel = channel,
			     .epoll = epoll_create1(EPOLL_CLOEXEC),
			     .port = port },
		.sessions = { .channel = channel, .limit = queue_pair_allowance(MOST_SESSIONS) },
		.signals = signals_open(),
		.idle = idle,
	};
	int status = open_descriptors(&server);

	if (!status)
		status = start(&server);
	while (!status && serve_once(&server))
		continue;
	if (!status)
		printf("Stopped after %jd test%s.\n", (intmax_t)server.sessions.served,
		       server.sessions.served == 1 ? "" : "s");
	sessions_expire(&server.sessions, INT64_MAX);
	listens_close(&server.listens);
	fd_close(server.listens.epoll);
	fd_close(server.signals);
	fd_close(channel);
	return status;
}
