/* SPDX-License-Identifier: BSD-2-Clause */
#include "ulp/conn.h"

#include <stdlib.h>

#include "kernel/verbs.h"
#include "util/cancel.h"
#include "util/fd.h"

static void keep_asked(struct rdmamap_conn *conn, const struct ucma_params *asked)
{
	memcpy(conn->private_data, asked->private_data, asked->private_data_len);
	conn->asked = (struct rdma_conn_param){ UCMA_PARAMS_OF(asked) };
	conn->asked.private_data = asked->private_data_len ? conn->private_data : NULL;
}

int conn_adopt(struct rdmamap_conn **conn, int carrier, uint32_t id,
	       const struct ucma_params *asked, struct ibv_context *verbs,
	       const struct negotiate_limits *limits)
{
	struct rdmamap_conn *made = malloc(sizeof(*made));

	if (!made)
		return -ENOMEM;
	/* The kernel takes no commands on a channel that was opened under other credentials. */
	*made = (struct rdmamap_conn){
		.channel = ucma_open(), .id = id, .verbs = verbs, .limits = *limits
	};

	const int err =
		made->channel < 0 ? made->channel : ucma_migrate(made->channel, id, carrier);

	if (err) {
		const bool taken = made->channel >= 0 && (err == -ENOENT || err == -EINVAL);

		rdmamap_conn_close(made);
		return taken ? -EAGAIN : err;
	}
	made->pending = true;
	keep_asked(made, asked);
	*conn = made;
	return 0;
}

/* The kernel's mask says which attributes count in each state; on iWARP few do. */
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
	if (!err)
		return 0;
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
	fd_close(conn->channel);
	free(conn);
}
