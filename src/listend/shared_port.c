/* SPDX-License-Identifier: BSD-2-Clause */
#include "listend/shared_port.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "listend/handover.h"
#include "util/fd.h"
#include "util/log.h"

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
		if (!err && (message.type != WIRE_RECEIPT || !worker->unanswered))
			err = -EBADMSG;
		if (!err)
			handover_receipt(worker, &message.receipt);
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
	if (port->ops->prepare)
		port->ops->prepare(port);
}

int shared_port_join(struct shared_port *port, int socket, const struct ucred *who,
		     const struct wire_join *join)
{
	if (port->worker_count >= SHARED_PORT_MAX_WORKERS)
		return -EUSERS;
	/* This may read requests, and the worker must get none before its verdict. */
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
		.next_carrier = -1,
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
	fd_close(port->next_carrier);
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
