/* SPDX-License-Identifier: BSD-2-Clause */
/* rdmamap_listener: keeps a program's listens right, on the program's own rdma_cm event channel. */
#include <poll.h>
#include <stdlib.h>

#include "listen/planner.h"
#include "ulp/devices.h"
#include "util/cancel.h"
#include "util/clock.h"
#include "util/error.h"

struct rdmamap_listener {
	struct rdma_event_channel *channel;
	struct planner planner;
	struct devices devices;
	struct waker waker;
};

/*
 * What one call of rdmamap_listener_add() asked for. The ids of its listens have this as their
 * context.
 */
struct added_port {
	struct listen_set set;
	void *id_context;
};

static int open_id(struct listen_set *set, struct kernel_listen *listen,
		   const struct sockaddr_storage *address, socklen_t length)
{
	const struct rdmamap_listener *listener = set->owner;
	struct sockaddr_storage bound = { 0 };
	struct rdma_cm_id *id;
	int on = 1;

	memcpy(&bound, address, length);
	if (rdma_create_id(listener->channel, &id, set, RDMA_PS_TCP))
		return negative_errno();
	if (rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &on, sizeof(on)) ||
	    rdma_bind_addr(id, (struct sockaddr *)&bound) || rdma_listen(id, set->backlog)) {
		const int err = negative_errno();

		rdma_destroy_id(id);
		return err;
	}
	listen->pointer = id;
	listen->ibdev_index = id->verbs ? ibv_get_device_index(id->verbs->device) : -1;
	return 0;
}

static void close_id(struct listen_set *set __attribute__((unused)), struct kernel_listen *listen)
{
	rdma_destroy_id(listen->pointer);
}

/* Only the caller may read the channel. */
static bool channel_is_empty(struct listen_set *set)
{
	const struct rdmamap_listener *listener = set->owner;
	struct pollfd channel = { .fd = listener->channel->fd, .events = POLLIN };

	return poll(&channel, 1, 0) <= 0;
}

static const struct listen_ops on_channel = { open_id, close_id, channel_is_empty, NULL };

static void set_alarm(struct rdmamap_listener *listener)
{
	waker_wake_by(&listener->waker, listener->planner.due);
	waker_wake_by(&listener->waker, devices_next_check(&listener->devices));
}

int rdmamap_listener_open_sized(struct rdmamap_listener **listener, struct rdmamap *map,
				struct rdma_event_channel *channel,
				const struct rdmamap_callbacks *callbacks, size_t callbacks_size,
				void *context)
{
	CANCEL_DEFER();
	if (!listener || !map || !channel)
		return -EINVAL;

	struct rdmamap_listener *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->channel = channel;

	int err = waker_open(&made->waker);

	if (!err)
		err = devices_init(&made->devices, callbacks, callbacks_size, context);
	if (!err)
		err = planner_open(&made->planner, map, made->devices.reporter);
	if (!err)
		err = waker_add(&made->waker, rdmamap_watch_fd(made->planner.watch));
	if (err) {
		rdmamap_listener_close(made);
		return err;
	}
	*listener = made;
	return 0;
}

void rdmamap_listener_close(struct rdmamap_listener *listener)
{
	CANCEL_DEFER();
	if (!listener)
		return;
	for (struct listen_set *set = LIST_FIRST(&listener->planner.sets), *next; set; set = next) {
		next = LIST_NEXT(set, link);
		planner_remove(set);
		free(set);
	}
	devices_close(&listener->devices);
	planner_close(&listener->planner);
	waker_close(&listener->waker);
	free(listener);
}

static int read_target(struct plan_target *target, const struct sockaddr *address)
{
	*target = (struct plan_target){ 0 };
	return address ? ip_from_sockaddr(&target->address, &target->scope, address) : 0;
}

int rdmamap_listener_add(struct rdmamap_listener *listener, const struct sockaddr *address,
			 uint16_t port, int backlog, void *id_context)
{
	CANCEL_DEFER();
	struct plan_target wanted;
	int result = read_target(&wanted, address);

	if (result)
		return result;
	if (!listener || !port || backlog < 0 || ip_is_multicast(&wanted.address))
		return -EINVAL;

	struct added_port *added = malloc(sizeof(*added));

	if (!added)
		return -ENOMEM;
	added->set = (struct listen_set){ .ops = &on_channel,
					  .owner = listener,
					  .wanted = wanted,
					  .port = port,
					  .backlog = backlog ? backlog : PLANNER_DEFAULT_BACKLOG };
	added->id_context = id_context;
	devices_borrow_all(&listener->devices);
	result = planner_add(&listener->planner, &added->set);
	if (result < 0)
		free(added);
	set_alarm(listener);
	return result;
}

int rdmamap_listener_remove(struct rdmamap_listener *listener, const struct sockaddr *address,
			    uint16_t port)
{
	CANCEL_DEFER();
	struct plan_target wanted;
	struct listen_set *set;
	const int err = listener ? read_target(&wanted, address) : -EINVAL;

	if (err)
		return err;
	LIST_FOREACH(set, &listener->planner.sets, link) {
		if (set->port != port || plan_compare(&set->wanted, &wanted))
			continue;
		planner_remove(set);
		free(set);
		return 0;
	}
	return -ENOENT;
}

int rdmamap_listener_fd(const struct rdmamap_listener *listener)
{
	return listener ? listener->waker.fd : -EINVAL;
}

void rdmamap_listener_process(struct rdmamap_listener *listener)
{
	CANCEL_DEFER();
	if (!listener)
		return;

	const uint32_t causes = waker_causes(&listener->waker);
	const bool changed = (causes & WAKER_INPUT) && planner_read_watch(&listener->planner);

	if (causes)
		devices_check(&listener->devices);
	if (changed || (causes & WAKER_DEVICES))
		devices_borrow_all(&listener->devices);
	if (listener->planner.due <= clock_now())
		planner_update(&listener->planner);
	set_alarm(listener);
}

/*
 * The context of one of the caller's own ids must not be dereferenced, so this only compares
 * pointers.
 */
static struct added_port *find_added(const struct rdmamap_listener *listener,
				     const struct rdma_cm_id *id)
{
	struct listen_set *set;

	LIST_FOREACH(set, &listener->planner.sets, link)
		if (id && id->context == set)
			break;
	return (struct added_port *)set;
}

static void describe_request(struct rdmamap_listener *listener, const struct rdma_cm_event *event,
			     const struct device *device, struct rdmamap_request *request,
			     struct rdmamap_answer *answer)
{
	struct rdma_cm_id *id = event->id;
	const struct ucma_ends ends = { id->route.addr.src_storage, id->route.addr.dst_storage,
					device->index, id->port_num };

	map_copy_refresh(&listener->planner.copy);
	*request = (struct rdmamap_request){
		.id = id,
		.verbs = id->verbs,
		.device_data = device->data,
		.asked = &event->param.conn,
		.socket = -1,
		.mapped = map_copy_answer(&listener->planner.copy, &ends, answer),
		.local = ends.local,
		.peer = ends.peer,
	};
	if (request->mapped == RDMAMAP_MAPPED_NO)
		device_complete_answer(device, answer);
}

/* An event on a listen means that its device has gone, or that its bond has failed over. */
static int take_listen_event(struct rdmamap_listener *listener, const struct rdma_cm_event *event)
{
	struct added_port *added = find_added(listener, event->id);

	if (!added)
		return RDMAMAP_EVENT_OTHER;
	ARRAY_FOR_EACH(listen, added->set.listens)
		if (!listen->status && listen->pointer == event->id)
			planner_mark_broken(&listener->planner, listen);
	set_alarm(listener);
	return RDMAMAP_EVENT_HANDLED;
}

int rdmamap_listener_event_sized(struct rdmamap_listener *listener, struct rdma_cm_event *event,
				 struct rdmamap_request *request, size_t request_size,
				 struct rdmamap_answer *answer, size_t answer_size)
{
	CANCEL_DEFER();
	struct rdmamap_request our_request;
	struct rdmamap_answer our_answer;

	if (!listener || !event || !request)
		return -EINVAL;
	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return take_listen_event(listener, event);

	const struct added_port *added = find_added(listener, event->listen_id);

	if (!added)
		return RDMAMAP_EVENT_OTHER;

	const struct device *device = devices_borrow(&listener->devices, event->id->verbs);

	set_alarm(listener);
	if (!device) {
		rdma_reject(event->id, NULL, 0);
		rdma_destroy_id(event->id);
		event->id = NULL;
		return RDMAMAP_EVENT_HANDLED;
	}
	event->id->context = added->id_context;
	describe_request(listener, event, device, &our_request, &our_answer);
	sized_write(request, request_size, &our_request, sizeof(our_request));
	sized_write(answer, answer_size, &our_answer, sizeof(our_answer));
	return RDMAMAP_EVENT_REQUEST;
}

int rdmamap_listener_release(struct rdmamap_listener *listener, struct ibv_context *verbs)
{
	CANCEL_DEFER();
	return listener ? devices_release(&listener->devices, verbs) : -EINVAL;
}

int rdmamap_listener_listens_sized(const struct rdmamap_listener *listener,
				   struct rdmamap_listen *listens, size_t listen_size, size_t count)
{
	struct listen_set *set;
	size_t total = 0;

	if (!listener)
		return -EINVAL;
	LIST_FOREACH(set, &listener->planner.sets, link) {
		ARRAY_FOR_EACH(listen, set->listens) {
			const struct plan_target *target = &listen->item.target;
			struct rdmamap_listen ours = { .status = listen->status,
						       .ibdev_index = listen->ibdev_index };

			ip_to_sockaddr(&target->address, target->scope, set->port, &ours.address);
			if (listens && total < count)
				sized_write((char *)listens + total * listen_size, listen_size,
					    &ours, sizeof(ours));
			total++;
		}
	}
	return (int)total;
}
