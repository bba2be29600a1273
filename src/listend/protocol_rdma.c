/* SPDX-License-Identifier: BSD-2-Clause */
/* Requests from rdma_cm. No verbs context is opened, so no device's removal waits for us. */
#include <unistd.h>

#include "listend/handover.h"

#define EVENTS_AT_ONCE 64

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

/* A request has no events until it is accepted, so any other is about a listen and its device. */
static void take_listen_event(struct shared_port *port, uint32_t id)
{
	for (size_t i = 0; i < port->set_count; i++)
		ARRAY_FOR_EACH(listen, port->sets[i].listens)
			if (!listen->status && listen->id == id)
				planner_mark_broken(port->planner, listen);
}

/* Returns whether it got to the end. */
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

static bool drain(struct listen_set *set)
{
	return read_events(set->owner, set->backlog);
}

static void prepare(struct shared_port *port)
{
	if (port->next_carrier < 0)
		port->next_carrier = ucma_open();
}

static int open_channel(struct shared_port *port)
{
	const int channel = ucma_open();

	if (channel < 0)
		return channel;
	port->channel = event_new(port->base, channel, EV_READ | EV_PERSIST, on_events, port);
	if (port->channel && !event_add(port->channel, NULL)) {
		prepare(port);
		return 0;
	}
	if (port->channel)
		event_free(port->channel);
	port->channel = NULL;
	close(channel);
	return -ENOMEM;
}

static int open_listen(struct listen_set *set, struct kernel_listen *listen,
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

static void close_listen(struct listen_set *set, struct kernel_listen *listen)
{
	ucma_destroy(channel_of(set->owner), listen->id);
}

static int wrap(struct shared_port *port, const struct pending *pending)
{
	prepare(port);

	const int carrier = port->next_carrier;

	if (carrier < 0)
		return carrier;

	const int err = ucma_migrate(carrier, pending->offer.id, channel_of(port));

	if (err)
		return err;
	port->next_carrier = -1;
	return carrier;
}

/* The kernel says ENXIO of an id whose device has gone, and else that it is not in the carrier. */
static int unwrap(struct shared_port *port, const struct pending *pending)
{
	const int err = ucma_migrate(channel_of(port), pending->offer.id, pending->carrier);

	return err == -ENOENT || err == -EINVAL ? -EALREADY : err;
}

static void reject(struct shared_port *port, const struct pending *pending)
{
	ucma_reject(channel_of(port), pending->offer.id, NULL, 0);
	ucma_destroy(channel_of(port), pending->offer.id);
}

const struct protocol_ops protocol_rdma = {
	{ open_listen, close_listen, drain, port_advise }, wrap, unwrap, reject, prepare
};
