/* SPDX-License-Identifier: BSD-2-Clause */
#include "listend/shared_port.h"

#include <stdlib.h>
#include <unistd.h>

#include "listend/handover.h"
#include "util/log.h"

static void remove_member(struct member *member)
{
	struct shared_port *port = member->port;
	const int socket = event_get_fd(member->input);

	TAILQ_REMOVE(&port->members, member, link);
	port->member_count--;
	handover_take_back(member);
	event_free(member->input);
	close(socket);
	free(member);
}

static int read_receipts(struct member *member, int socket)
{
	union wire_message message;
	int err;

	do {
		err = wire_receive(socket, &message, NULL);
		if (!err && (message.type != WIRE_RECEIPT || !member->unanswered))
			err = -EBADMSG;
		if (!err)
			handover_receipt(member, &message.receipt);
	} while (!err && member->unanswered);
	return err == -EAGAIN ? 0 : err;
}

static void on_member_input(evutil_socket_t socket, short what __attribute__((unused)),
			    void *context)
{
	struct member *member = context;
	struct shared_port *port = member->port;
	const int err = read_receipts(member, socket);

	if (err) {
		log_print(err == -EPIPE ? LOG_INFO : LOG_WARNING, "Worker %d left port %d%s.",
			  member->who.pid, port->declared->port,
			  err == -EPIPE ? "" : " after a message that is not in the protocol");
		remove_member(member);
	}
	handover_run(port);
}

int shared_port_join(struct shared_port *port, int socket, const struct ucred *who,
		     const struct wire_selector *selector)
{
	if (port->member_count >= SHARED_PORT_MAX_WORKERS)
		return -EUSERS;

	struct member *member = malloc(sizeof(*member));

	if (!member)
		return -ENOMEM;
	*member = (struct member){
		.port = port,
		.input = event_new(port->base, socket, EV_READ | EV_PERSIST, on_member_input,
				   member),
		.who = *who,
		.selector = *selector,
		.number = ++port->sequence,
	};
	if (!member->input || event_add(member->input, NULL)) {
		if (member->input)
			event_free(member->input);
		free(member);
		return -ENOMEM;
	}
	TAILQ_INSERT_TAIL(&port->members, member, link);
	port->member_count++;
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

	*set = (struct listen_set){ .ops = &port->source->listens,
				    .owner = port,
				    .wanted = *address,
				    .port = (uint16_t)port->declared->port,
				    .backlog = port->declared->backlog,
				    .tcp = port->source == &source_tcp };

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
		.source = declared->protocol == RDMAMAP_PROTOCOL_TCP ? &source_tcp : &source_rdma,
		.base = base,
		.planner = planner,
		.sets = calloc(declared->addresses.count, sizeof(struct listen_set)),
		.timer = evtimer_new(base, on_timer, port),
		.timer_due = PLANNER_NEVER,
	};
	TAILQ_INIT(&port->members);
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
	for (struct member *member = TAILQ_FIRST(&port->members), *next; member; member = next) {
		next = TAILQ_NEXT(member, link);
		remove_member(member);
	}
	if (port->channel) {
		const int channel = event_get_fd(port->channel);

		event_free(port->channel);
		close(channel);
	}
	if (port->timer)
		event_free(port->timer);
	free(port->sets);
}
