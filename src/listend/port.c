/* SPDX-License-Identifier: BSD-2-Clause */
/* Listens on a declared port with rdma_cm or TCP, and keeps the list of its workers. */
#include "listend/port.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "listend/handover.h"
#include "service/control.h"
#include "util/fd.h"
#include "util/log.h"

#define EVENTS_AT_ONCE 64

/* rdma_cm. No verbs context is opened, so a device's removal never waits for rdma-listend. */

static int channel_of(const struct shared_port *port)
{
	return event_get_fd(port->channel);
}

static void take_request(struct shared_port *port, const struct ucma_event *event)
{
	struct wire_offer offer = { .id = event->id, .asked = event->params };

	if (!ucma_query(channel_of(port), event->id, &offer.ends)) {
		handover_arrive(port, &offer, -1);
		return;
	}
	port->rejected[REJECTED_FAILED]++;
	ucma_destroy(channel_of(port), event->id);
}

/*
 * A request has no events before it is accepted, so any other event is about a listen and its
 * device.
 */
static void take_listen_event(struct shared_port *port, uint32_t id)
{
	for (size_t i = 0; i < port->set_count; i++)
		ARRAY_FOR_EACH(listen, port->sets[i].listens)
			if (!listen->status && listen->id == id)
				planner_mark_broken(port->planner, listen);
}

/* Reads up to @most events. Returns true if none is left. */
static bool read_events(struct shared_port *port, int32_t most)
{
	struct ucma_event event;

	for (int32_t i = 0; i < most; i++) {
		if (ucma_get_event(channel_of(port), &event))
			return true;
		if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST)
			take_request(port, &event);
		else
			take_listen_event(port, event.id);
	}
	return false;
}

static void on_events(evutil_socket_t fd __attribute__((unused)),
		      short what __attribute__((unused)), void *port)
{
	read_events(port, EVENTS_AT_ONCE);
}

static bool drain_rdma(struct listen_set *set)
{
	return read_events(set->owner, set->backlog);
}

static int open_channel(struct shared_port *port)
{
	const int channel = ucma_open();

	if (channel < 0)
		return channel;
	port->channel = event_new(port->base, channel, EV_READ | EV_PERSIST, on_events, port);
	if (port->channel && !event_add(port->channel, NULL))
		return 0;
	if (port->channel)
		event_free(port->channel);
	port->channel = NULL;
	close(channel);
	return -ENOMEM;
}

static int open_listen_rdma(struct listen_set *set, struct kernel_listen *listen,
			    const struct sockaddr_storage *address, socklen_t length)
{
	struct shared_port *port = set->owner;
	struct ucma_ends ends;
	int err = port->channel ? 0 : open_channel(port);

	if (!err)
		err = ucma_listen(channel_of(port), UCMA_CONNECTED, address, length, set->backlog,
				  set->tos, &listen->id);
	if (!err && !ucma_query(channel_of(port), listen->id, &ends))
		listen->ibdev_index = ends.ibdev_index;
	holders_update(&port->holders, set, err);
	return err;
}

static void close_listen_rdma(struct listen_set *set, struct kernel_listen *listen)
{
	ucma_destroy(channel_of(set->owner), listen->id);
}

static int wrap_rdma(struct shared_port *port, const struct pending *pending, int empty)
{
	const int carrier = empty >= 0 ? empty : ucma_open();

	if (carrier < 0)
		return carrier;

	const int err = ucma_migrate(carrier, pending->offer.id, channel_of(port));

	if (err)
		close(carrier);
	return err ? err : carrier;
}

/*
 * The kernel gives ENXIO if the id's device has gone, and ENOENT or EINVAL if the id has left the
 * carrier.
 */
static bool means_taken(int err)
{
	return err == -ENOENT || err == -EINVAL;
}

static int unwrap_rdma(struct shared_port *port, const struct pending *pending)
{
	const int err = ucma_migrate(channel_of(port), pending->offer.id, pending->carrier);

	return means_taken(err) ? -EALREADY : err;
}

static bool is_taken_rdma(const struct pending *pending)
{
	struct ucma_ends ends;

	return means_taken(ucma_query(pending->carrier, pending->offer.id, &ends));
}

static void reject_rdma(struct shared_port *port, const struct pending *pending)
{
	ucma_reject(channel_of(port), pending->offer.id, NULL, 0);
	ucma_destroy(channel_of(port), pending->offer.id);
}

static const struct protocol_ops protocol_rdma = {
	.listens = { .open = open_listen_rdma,
		     .close = close_listen_rdma,
		     .drain = drain_rdma,
		     .advise = port_advise },
	.wrap = wrap_rdma,
	.unwrap = unwrap_rdma,
	.reject = reject_rdma,
	.is_taken = is_taken_rdma,
};

/* TCP. */

static void take_connection(void *port, int socket, const struct sockaddr_storage *peer)
{
	struct wire_offer offer = { .ends = { .peer = *peer, .ibdev_index = -1, .port = -1 } };
	socklen_t length = sizeof(offer.ends.local);

	getsockname(socket, (struct sockaddr *)&offer.ends.local, &length);
	handover_arrive(port, &offer, socket);
}

static int open_socket(const struct sockaddr_storage *address, socklen_t length, int backlog)
{
	const int fd = socket(address->ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int on = 1;

	if (fd < 0)
		return negative_errno();
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	/* The address may be added later. This option works for IPv6 sockets too. */
	setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on));
	if (address->ss_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on));
	if (bind(fd, (const struct sockaddr *)address, length) || listen(fd, backlog))
		return fd_fail(fd);
	return fd;
}

static int open_listen_tcp(struct listen_set *set, struct kernel_listen *listen,
			   const struct sockaddr_storage *address, socklen_t length)
{
	struct shared_port *port = set->owner;
	const int socket = open_socket(address, length, set->backlog);

	if (socket < 0) {
		holders_update(&port->holders, set, socket);
		return socket;
	}
	listen->pointer = acceptor_open(port->base, socket, take_connection, port);
	return listen->pointer ? 0 : -ENOMEM;
}

static void close_listen_tcp(struct listen_set *set __attribute__((unused)),
			     struct kernel_listen *listen)
{
	acceptor_close(listen->pointer);
}

static int wrap_tcp(struct shared_port *port __attribute__((unused)), const struct pending *pending,
		    int empty __attribute__((unused)))
{
	return wire_wrap_socket(pending->socket);
}

/* We still have the socket, so it is enough to destroy the copy in the carrier. */
static int unwrap_tcp(struct shared_port *port __attribute__((unused)),
		      const struct pending *pending)
{
	char byte;

	return recv(pending->carrier, &byte, 1, MSG_DONTWAIT) == 1 ? 0 : -EALREADY;
}

/*
 * This makes the close that follows send a reset, which a client cannot mistake for an empty reply.
 */
static void reject_tcp(struct shared_port *port __attribute__((unused)),
		       const struct pending *pending)
{
	const struct linger at_once = { .l_onoff = 1 };

	setsockopt(pending->socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

/*
 * The plan of a TCP port never changes, so it needs no drain. No offer is quiet, because a worker
 * cannot close a connection until we have closed our copy of the socket.
 */
static const struct protocol_ops protocol_tcp = {
	.listens = { .open = open_listen_tcp, .close = close_listen_tcp, .advise = port_advise },
	.wrap = wrap_tcp,
	.unwrap = unwrap_tcp,
	.reject = reject_tcp,
};

/* The port and its workers. */

static void remove_worker(struct worker *worker)
{
	struct shared_port *port = worker->port;
	const int socket = event_get_fd(worker->input);

	TAILQ_REMOVE(&port->workers, worker, link);
	port->worker_count--;
	handover_take_back(worker);
	event_free(worker->input);
	close(socket);
	free(worker);
}

static int read_receipts(struct worker *worker, int socket)
{
	union wire_message message;
	int err;

	do {
		err = wire_receive(socket, &message, NULL);
		if (!err && message.type != WIRE_RECEIPT)
			err = -EBADMSG;
		if (!err)
			err = handover_receipt(worker, &message.receipt);
	} while (!err && worker->unanswered);
	return err == -EAGAIN ? 0 : err;
}

static void on_worker_input(evutil_socket_t socket, short what __attribute__((unused)),
			    void *context)
{
	struct worker *worker = context;
	struct shared_port *port = worker->port;
	const int err = read_receipts(worker, socket);

	if (err) {
		log_print(err == -EPIPE ? LOG_INFO : LOG_WARNING, "Worker %d left port %d%s.",
			  worker->who.pid, port->declared->port,
			  err == -EPIPE ? "" : " after a message that is not in the protocol");
		remove_worker(worker);
	}
	handover_run(port);
}

int shared_port_join(struct shared_port *port, int socket, const struct ucred *who,
		     const struct wire_join *join)
{
	if (port->worker_count >= SHARED_PORT_MAX_WORKERS)
		return -EUSERS;
	/*
	 * Do this before the worker is listed. It may read requests, and the worker must get no
	 * offer before its verdict.
	 */
	if (join->tos || !port->worker_count)
		for (size_t i = 0; i < port->set_count; i++)
			planner_set_tos(port->planner, &port->sets[i], (uint8_t)join->tos);

	struct worker *worker = malloc(sizeof(*worker));

	if (!worker)
		return -ENOMEM;
	*worker = (struct worker){
		.port = port,
		.input = event_new(port->base, socket, EV_READ | EV_PERSIST, on_worker_input,
				   worker),
		.who = *who,
		.selector = join->selector,
		.backlog = (uint32_t)MIN(MAX(join->backlog, 0), SHARED_PORT_MAX_BACKLOG),
		.number = ++port->sequence,
	};
	if (!worker->input || event_add(worker->input, NULL)) {
		if (worker->input)
			event_free(worker->input);
		free(worker);
		return -ENOMEM;
	}
	TAILQ_INSERT_TAIL(&port->workers, worker, link);
	port->worker_count++;
	log_print(LOG_INFO, "Worker %d of user %u joined port %d.", who->pid, who->uid,
		  port->declared->port);
	return 0;
}

static void on_timer(evutil_socket_t fd __attribute__((unused)), short what __attribute__((unused)),
		     void *context)
{
	struct shared_port *port = context;

	port->timer_due = PLANNER_NEVER;
	handover_run(port);
}

static int start_listening(struct shared_port *port, const struct plan_target *address)
{
	struct listen_set *set = &port->sets[port->set_count];

	*set = (struct listen_set){ .ops = &port->ops->listens,
				    .owner = port,
				    .wanted = *address,
				    .port = (uint16_t)port->declared->port,
				    .backlog = port->declared->backlog,
				    .tcp = port->ops == &protocol_tcp };

	const int result = planner_add(port->planner, set);

	if (result < 0)
		return result;
	port->set_count++;
	return 0;
}

int shared_port_open(struct shared_port *port, const struct declaration *declared,
		     struct planner *planner, struct event_base *base)
{
	*port = (struct shared_port){
		.declared = declared,
		.ops = declared->protocol == RDMAMAP_PROTOCOL_TCP ? &protocol_tcp : &protocol_rdma,
		.base = base,
		.planner = planner,
		.sets = calloc(declared->addresses.count, sizeof(struct listen_set)),
		.timer = evtimer_new(base, on_timer, port),
		.timer_due = PLANNER_NEVER,
	};
	TAILQ_INIT(&port->workers);
	TAILQ_INIT(&port->queue);
	TAILQ_INIT(&port->on_offer);

	int err = port->sets && port->timer ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < declared->addresses.count; i++)
		err = start_listening(port, &declared->addresses.items[i]);
	return err;
}

void shared_port_close(struct shared_port *port)
{
	for (size_t i = 0; i < port->set_count; i++)
		planner_remove(&port->sets[i]);
	handover_abandon(port);
	for (struct worker *worker = TAILQ_FIRST(&port->workers), *next; worker; worker = next) {
		next = TAILQ_NEXT(worker, link);
		remove_worker(worker);
	}
	if (port->channel) {
		const int channel = event_get_fd(port->channel);

		event_free(port->channel);
		close(channel);
	}
	if (port->timer)
		event_free(port->timer);
	holders_free(&port->holders);
	free(port->sets);
}

const char *port_advise(const struct listen_set *set, const struct kernel_listen *listen,
			char room[PLANNER_ADVICE_SIZE])
{
	struct shared_port *port = set->owner;

	if (planner_holds_back(listen))
		holders_update(&port->holders, set, listen->status);
	return holders_advice(&port->holders, set, listen, room);
}
