/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * rdmamap_worker and rdmamap_conn: take requests from a port of rdma-listend, and accept or reject
 * them.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "kernel/ucma.h"
#include "kernel/verbs.h"
#include "listen/membership.h"
#include "listen/selector.h"
#include "snapshot/runtime.h"
#include "ulp/devices.h"
#include "ulp/negotiate.h"
#include "ulp/reserve.h"
#include "util/cancel.h"
#include "util/fd.h"

/* A connect request that a worker has adopted, and the connection that it becomes. */
struct rdmamap_conn {
	int channel; /* an rdma_cm channel that holds only this id */
	uint32_t id;
	bool pending; /* neither accepted nor rejected */
	struct ibv_context *verbs;
	struct reserve *reserve;
	struct negotiate_limits limits;
	struct rdma_conn_param asked;
	uint8_t private_data[256];
};

/* A connection. */

static void keep_asked(struct rdmamap_conn *conn, const struct ucma_params *asked)
{
	memcpy(conn->private_data, asked->private_data, asked->private_data_len);
	conn->asked = (struct rdma_conn_param){ UCMA_PARAMS_OF(asked) };
	conn->asked.private_data = asked->private_data_len ? conn->private_data : NULL;
}

/*
 * Moves @id from @carrier to a channel of its own, and returns that channel. The kernel takes no
 * commands on a channel that was opened under other credentials. That is true of the carrier, and
 * of the reserve if the program has changed its user.
 */
static int move_to_own_channel(struct reserve *reserve, int carrier, uint32_t id)
{
	int channel = reserve_take(reserve);
	int err = channel < 0 ? 0 : ucma_migrate(channel, id, carrier);

	if (channel < 0 || err == -EACCES) {
		fd_close(channel);
		channel = ucma_open();
		if (channel < 0)
			return channel;
		err = ucma_migrate(channel, id, carrier);
	}
	if (!err)
		return channel;
	close(channel);
	return err == -ENOENT || err == -EINVAL ? -EAGAIN : err;
}

/*
 * Takes the request of @offer out of @carrier. A failure leaves the request untouched. -EAGAIN
 * means that it was no longer in the carrier.
 */
static int conn_adopt(struct rdmamap_conn **conn, const struct wire_offer *offer, int carrier,
		      const struct device *device, struct reserve *reserve)
{
	struct rdmamap_conn *made = malloc(sizeof(*made));
	const int channel = made ? move_to_own_channel(reserve, carrier, offer->id) : -ENOMEM;

	if (channel < 0) {
		free(made);
		return channel;
	}
	*made = (struct rdmamap_conn){ .channel = channel,
				       .id = offer->id,
				       .pending = true,
				       .verbs = device->verbs,
				       .reserve = reserve_share(reserve),
				       .limits = device->limits };
	keep_asked(made, &offer->asked);
	*conn = made;
	return 0;
}

/* The kernel's mask says which attributes apply in each state. On iWARP few do. */
static int advance_qp(const struct rdmamap_conn *conn, struct ibv_qp *qp, enum ibv_qp_state state,
		      const struct rdma_conn_param *agreed)
{
	struct ibv_qp_attr attributes;
	int mask;
	const int err = ucma_qp_attributes(conn->channel, conn->id, state, &attributes, &mask);

	if (err)
		return err;
	if (agreed) {
		attributes.max_dest_rd_atomic = agreed->responder_resources;
		attributes.max_rd_atomic = agreed->initiator_depth;
	}
	return verbs_modify_qp(qp, &attributes, mask);
}

static bool suits(const struct rdmamap_conn *conn, const struct ibv_qp *qp)
{
	return qp && qp->context == conn->verbs && qp->qp_type == IBV_QPT_RC;
}

int rdmamap_conn_init_qp(struct rdmamap_conn *conn, struct ibv_qp *qp)
{
	CANCEL_DEFER();
	if (!conn || !conn->pending || !suits(conn, qp))
		return -EINVAL;
	return advance_qp(conn, qp, IBV_QPS_INIT, NULL);
}

static int ready_qp(const struct rdmamap_conn *conn, struct ibv_qp *qp,
		    const struct rdma_conn_param *agreed)
{
	int err = advance_qp(conn, qp, IBV_QPS_INIT, NULL);

	if (!err)
		err = advance_qp(conn, qp, IBV_QPS_RTR, agreed);
	return err ? err : advance_qp(conn, qp, IBV_QPS_RTS, agreed);
}

static int send_accept(const struct rdmamap_conn *conn, const struct ibv_qp *qp,
		       const struct rdma_conn_param *agreed)
{
	struct ucma_params params = { UCMA_PARAMS_OF(agreed) };

	params.qp_num = qp->qp_num;
	params.srq = qp->srq != NULL;
	if (agreed->private_data_len)
		memcpy(params.private_data, agreed->private_data, agreed->private_data_len);
	return ucma_accept(conn->channel, conn->id, &params);
}

static int refuse_answer(const struct rdmamap_conn *conn, struct caller_why why)
{
	if (!conn)
		return caller_fail(why, -EINVAL, REASON_BAD_ARGUMENT, "The request is NULL.");
	return caller_fail(why, -EALREADY, REASON_NOT_PENDING,
			   "The request has been accepted or rejected already.");
}

static int accept_with(struct rdmamap_conn *conn, struct ibv_qp *qp,
		       const struct rdma_conn_param *agreed, struct caller_why why)
{
	int err = ready_qp(conn, qp, agreed);

	if (err)
		return caller_fail(why, err, REASON_RDMA_CM_FAILED,
				   "Cannot ready the queue pair: %s. It must be new or in INIT; "
				   "if it was, the peer has given up.",
				   strerror(-err));
	conn->pending = false;
	err = send_accept(conn, qp, agreed);
	if (!err) {
		reserve_fill(conn->reserve);
		return 0;
	}
	verbs_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR }, IBV_QP_STATE);
	return caller_fail(why, err, REASON_RDMA_CM_FAILED,
			   "The accept failed: %s. The peer may have given up.", strerror(-err));
}

int rdmamap_conn_accept_sized(struct rdmamap_conn *conn, struct ibv_qp *qp,
			      const struct rdmamap_wish *wish, size_t wish_size,
			      struct rdma_conn_param *agreed, struct rdmamap_why *why,
			      size_t why_size)
{
	CANCEL_DEFER();
	const struct caller_why to = { why, why_size };
	struct rdma_conn_param params;

	if (!conn || !conn->pending)
		return refuse_answer(conn, to);
	if (!suits(conn, qp))
		return caller_fail(to, -EINVAL, REASON_NO_QUEUE_PAIR,
				   "An accept needs a reliable connected queue pair that was made "
				   "on the request's verbs context.");

	const int err = negotiate_params(&conn->limits, &conn->asked, wish, wish_size, &params, to);

	if (err)
		return err;
	if (agreed)
		*agreed = params;
	return accept_with(conn, qp, &params, to);
}

int rdmamap_conn_reject_sized(struct rdmamap_conn *conn, const void *private_data,
			      size_t private_data_len, struct rdmamap_why *why, size_t why_size)
{
	CANCEL_DEFER();
	const struct caller_why to = { why, why_size };

	if (!conn || !conn->pending)
		return refuse_answer(conn, to);

	int err = negotiate_check_private_data(conn->limits.transport, RDMAMAP_STEP_REJECT,
					       private_data, private_data_len, to);

	if (err)
		return err;
	conn->pending = false;
	err = ucma_reject(conn->channel, conn->id, private_data, (uint8_t)private_data_len);
	if (!err)
		return 0;
	return caller_fail(to, err, REASON_RDMA_CM_FAILED,
			   "The reject failed: %s. The peer may have given up.", strerror(-err));
}

int rdmamap_conn_fd(const struct rdmamap_conn *conn)
{
	return conn ? conn->channel : -EINVAL;
}

int rdmamap_conn_event(struct rdmamap_conn *conn, enum rdma_cm_event_type *event, int *status)
{
	CANCEL_DEFER();
	struct ucma_event next;
	const int err = conn && event ? ucma_get_event(conn->channel, &next) : -EINVAL;

	if (err)
		return err == -EAGAIN ? 0 : err;
	*event = (enum rdma_cm_event_type)next.type;
	if (status)
		*status = next.status;
	return 1;
}

int rdmamap_conn_notify(struct rdmamap_conn *conn, enum ibv_event_type event)
{
	CANCEL_DEFER();
	return conn ? ucma_notify(conn->channel, conn->id, event) : -EINVAL;
}

int rdmamap_conn_disconnect(struct rdmamap_conn *conn, struct ibv_qp *qp)
{
	CANCEL_DEFER();
	if (!conn)
		return -EINVAL;

	/* On iWARP, SQD asks for an orderly close of the TCP stream, and ERR would reset it. */
	const bool iwarp = conn->limits.transport == RDMAMAP_TRANSPORT_IWARP;
	struct ibv_qp_attr attributes = { .qp_state = iwarp ? IBV_QPS_SQD : IBV_QPS_ERR };
	const int flushed = qp ? verbs_modify_qp(qp, &attributes, IBV_QP_STATE) : 0;
	const int told = ucma_disconnect(conn->channel, conn->id);

	return told ? told : flushed;
}

void rdmamap_conn_close(struct rdmamap_conn *conn)
{
	CANCEL_DEFER();
	if (!conn)
		return;
	if (conn->pending)
		ucma_reject(conn->channel, conn->id, NULL, 0);
	/* close() is not enough, since a child may have inherited the channel. */
	ucma_destroy(conn->channel, conn->id);
	close(conn->channel);
	reserve_close(conn->reserve);
	free(conn);
}

/* The worker. */

struct rdmamap_worker {
	char *directory;
	struct membership membership;
	struct devices devices;
	struct waker waker;
	struct reserve *reserve;
};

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
	return wire_selector_of_join(&ours->selector, &join);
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
	*made = (struct rdmamap_worker){ .reserve = reserve_open() };
	membership_init(&made->membership);

	int err = waker_open(&made->waker);

	if (!err && !made->reserve)
		err = -ENOMEM;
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

	const int err = conn_adopt(&request->conn, offer, carrier, device, worker->reserve);

	if (!err)
		request->asked = &request->conn->asked;
	return err;
}

/* Returns true if we have adopted the request, and false if it stays with rdma-listend. */
static bool take_offer(struct rdmamap_worker *worker, struct wire_offer *offer, int carrier,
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

	membership_answer(&worker->membership, offer, carrier, !err);
	if (err && err != -ENODEV)
		reporter_say(&worker->devices.reporter, err, "Left a request to other workers: %s.",
			     err == -EAGAIN ? "it was taken back after a stall" : strerror(-err));
	if (device && offer->mapped == RDMAMAP_MAPPED_NO)
		device_complete_answer(device, &offer->answer);
	return !err;
}

/* Returns what rdmamap_worker_next() returns. The request's answer is in @message. */
static int read_messages(struct rdmamap_worker *worker, union wire_message *message,
			 struct rdmamap_request *request)
{
	int carrier;
	int result;

	while ((result = membership_next(&worker->membership, message, &carrier)) > 0)
		if (take_offer(worker, &message->offer, carrier, request))
			break;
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
	reserve_close(worker->reserve);
	free(worker->directory);
	free(worker);
}
