/* SPDX-License-Identifier: BSD-2-Clause */
/* A worker's end of a shared port. */
#include <stdlib.h>
#include <sys/param.h>

#include "listen/membership.h"
#include "snapshot/runtime.h"
#include "ulp/conn.h"
#include "ulp/devices.h"
#include "ulp/waker.h"
#include "util/cancel.h"
#include "util/fd.h"
#include "util/text.h"

struct rdmamap_worker {
	char *directory;
	struct membership membership;
	struct devices devices;
	struct waker waker;
};

static int read_selector(struct wire_selector *selector, const struct rdmamap_join *join)
{
	int32_t scope;

	selector->device_port = join->device_port;
	selector->prefix_len = join->prefix_len;
	if (!TEXT_COPY(selector->device, join->device ? join->device : "") ||
	    !TEXT_COPY(selector->netdev, join->netdev ? join->netdev : ""))
		return -ENAMETOOLONG;
	if (join->subnet && ip_from_sockaddr(&selector->subnet, &scope, join->subnet))
		return -EAFNOSUPPORT;
	if (join->subnet && join->subnet->sa_family != selector->subnet.family)
		selector->prefix_len -= 96; /* it was IPv4-mapped */
	return wire_selector_is_valid(selector) ? 0 : -EINVAL;
}

static int read_join(struct wire_join *ours, const struct rdmamap_join *theirs, size_t size)
{
	struct rdmamap_join join;

	if (sized_read(&join, sizeof(join), theirs, size))
		return -E2BIG;
	if (join.port < 1 || join.port > UINT16_MAX ||
	    (join.protocol != RDMAMAP_PROTOCOL_RDMA && join.protocol != RDMAMAP_PROTOCOL_TCP))
		return -EINVAL;
	*ours = (struct wire_join){ .type = WIRE_JOIN,
				    .version = WIRE_VERSION,
				    .protocol = join.protocol,
				    .port = join.port };
	return read_selector(&ours->selector, &join);
}

int rdmamap_worker_open_sized(struct rdmamap_worker **worker, const char *runtime_dir,
			      const struct rdmamap_join *join, size_t join_size,
			      const struct rdmamap_callbacks *callbacks, size_t callbacks_size,
			      void *context)
{
	CANCEL_DEFER();
	if (!worker || !join)
		return -EINVAL;

	struct rdmamap_worker *made = malloc(sizeof(*made));

	if (!made)
		return -ENOMEM;
	*made = (struct rdmamap_worker){ 0 };
	membership_init(&made->membership);

	int err = waker_open(&made->waker);

	if (!err)
		err = devices_init(&made->devices, callbacks, callbacks_size, context);
	if (!err)
		err = read_join(&made->membership.join, join, join_size);
	if (!err)
		err = runtime_dir_pin(&made->directory, runtime_dir_of(runtime_dir));
	if (err) {
		rdmamap_worker_close(made);
		return err;
	}
	made->membership.directory = made->directory;
	made->membership.reporter = &made->devices.reporter;
	membership_watch(&made->membership, made->waker.fd, WAKER_INPUT);
	waker_wake_by(&made->waker, made->membership.join_at);
	*worker = made;
	return 0;
}

static int take_out(const struct rdmamap_worker *worker, const struct wire_offer *offer,
		    int carrier, const struct device *device, struct rdmamap_request *request)
{
	if (carrier < 0)
		return -EMFILE;
	if (worker->membership.join.protocol == RDMAMAP_PROTOCOL_TCP) {
		request->socket = wire_unwrap_socket(carrier);
		return MIN(request->socket, 0);
	}
	if (!device)
		return -ENODEV;

	const int err = conn_adopt(&request->conn, carrier, offer->id, &offer->asked, device->verbs,
				   &device->limits);

	if (!err)
		request->asked = &request->conn->asked;
	return err;
}

/* Returns 1 if the request is now ours, and 0 if it stays with rdma-listend. */
static int take_offer(struct rdmamap_worker *worker, struct wire_offer *offer, int carrier,
		      struct rdmamap_request *request)
{
	const int32_t index = offer->answer.ibdev_index;
	const struct device *device = index < 0 ? NULL : devices_open(&worker->devices, index);

	*request = (struct rdmamap_request){ .verbs = device ? device->verbs : NULL,
					     .device_data = device ? device->data : NULL,
					     .socket = -1,
					     .mapped = offer->mapped,
					     .local = offer->ends.local,
					     .peer = offer->ends.peer };

	const int err = take_out(worker, offer, carrier, device, request);

	membership_receipt(&worker->membership, offer, !err);
	if (err && err != -ENODEV)
		reporter_say(&worker->devices.reporter, err, "Left a request to other workers: %s.",
			     err == -EAGAIN ? "it was taken back after a stall" : strerror(-err));
	if (device && offer->mapped == RDMAMAP_MAPPED_NO)
		device_complete_answer(device, &offer->answer);
	return !err;
}

/* As rdmamap_worker_next(); the answer is in @message. */
static int read_messages(struct rdmamap_worker *worker, union wire_message *message,
			 struct rdmamap_request *request)
{
	int carrier;
	int result;

	while ((result = membership_next(&worker->membership, message, &carrier)) > 0) {
		result = take_offer(worker, &message->offer, carrier, request);
		fd_close(carrier);
		if (result)
			break;
	}
	return result;
}

int rdmamap_worker_next_sized(struct rdmamap_worker *worker, struct rdmamap_request *request,
			      size_t request_size, struct rdmamap_answer *answer,
			      size_t answer_size)
{
	CANCEL_DEFER();
	struct rdmamap_request ours;
	union wire_message message;

	if (!worker || !request)
		return -EINVAL;

	const uint32_t causes = waker_causes(&worker->waker);

	if (causes & (WAKER_TIME | WAKER_DEVICES))
		devices_check(&worker->devices);
	if (causes & WAKER_TIME)
		membership_join_if_due(&worker->membership);

	const int result = causes & WAKER_INPUT ? read_messages(worker, &message, &ours) : 0;

	waker_wake_by(&worker->waker, worker->membership.join_at);
	if (worker->waker.due == INT64_MAX)
		waker_wake_by(&worker->waker, devices_next_check(&worker->devices));
	if (result > 0) {
		sized_write(request, request_size, &ours, sizeof(ours));
		sized_write(answer, answer_size, &message.offer.answer,
			    sizeof(message.offer.answer));
	}
	return result;
}

int rdmamap_worker_fd(const struct rdmamap_worker *worker)
{
	return worker ? worker->waker.fd : -EINVAL;
}

int rdmamap_worker_joined(const struct rdmamap_worker *worker)
{
	return worker && worker->membership.joined;
}

int rdmamap_worker_release(struct rdmamap_worker *worker, struct ibv_context *verbs)
{
	CANCEL_DEFER();
	return worker ? devices_release(&worker->devices, verbs) : -EINVAL;
}

void rdmamap_worker_leave(struct rdmamap_worker *worker)
{
	CANCEL_DEFER();
	if (worker)
		membership_leave(&worker->membership);
}

void rdmamap_worker_close(struct rdmamap_worker *worker)
{
	CANCEL_DEFER();
	if (!worker)
		return;
	rdmamap_worker_leave(worker);
	devices_close(&worker->devices);
	waker_close(&worker->waker);
	free(worker->directory);
	free(worker);
}
