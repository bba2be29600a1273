/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Chooses connection parameters that both ends and the device can honour, and connects with them.
 */
#include "ulp/negotiate.h"

#include <sys/param.h>

#include "util/cancel.h"
#include "util/error.h"

#define MOST_RETRIES 7U

int rdmamap_private_data_limit(int32_t transport, int32_t step)
{
	/*
	 * The room in the REQ, REP and REJ messages. rdma_cm takes 36 of a REQ's 92 bytes for
	 * itself.
	 */
	static const int on_infiniband[] = {
		[RDMAMAP_STEP_CONNECT] = 56,
		[RDMAMAP_STEP_ACCEPT] = 196,
		[RDMAMAP_STEP_REJECT] = 148,
	};

	if (step < RDMAMAP_STEP_CONNECT || step > RDMAMAP_STEP_REJECT)
		return -EINVAL;
	if (transport == RDMAMAP_TRANSPORT_IB || transport == RDMAMAP_TRANSPORT_ROCE)
		return on_infiniband[step];
	/*
	 * MPA could carry 512 bytes, but rdma_cm keeps the length in one byte. siw also counts the
	 * four bytes that hold the depths in that length, and sends a broken frame if it overflows.
	 */
	return transport == RDMAMAP_TRANSPORT_IWARP ? UINT8_MAX - 4 : -EINVAL;
}

int negotiate_check_private_data(int32_t transport, int32_t step, const void *data, size_t length,
				 struct caller_why why)
{
	static const char *const steps[] = {
		[RDMAMAP_STEP_CONNECT] = "a connect request",
		[RDMAMAP_STEP_ACCEPT] = "an accept",
		[RDMAMAP_STEP_REJECT] = "a reject",
	};
	const int limit = rdmamap_private_data_limit(transport, step);

	if (limit < 0)
		return caller_fail(why, -EINVAL, REASON_BAD_TRANSPORT,
				   "The device's transport has no rdma_cm connections. "
				   "Use an InfiniBand, RoCE or iWARP device.");
	if (length && !data)
		return caller_fail(why, -EINVAL, REASON_BAD_ARGUMENT,
				   "The private data is NULL, but its length is %zu.", length);
	if (length <= (size_t)limit)
		return 0;
	return caller_fail(why, -EMSGSIZE, REASON_PRIVATE_DATA_TOO_LONG,
			   "The private data has %zu bytes, and %s on %s carries at most %d. "
			   "Send the rest in a message once the connection is up.",
			   length, steps[step],
			   transport == RDMAMAP_TRANSPORT_IWARP ? "iWARP" : "InfiniBand or RoCE",
			   limit);
}

/* A peer that asks for 255 means "as many as possible". Taking the minimum gives just that. */
static uint8_t least_depth(uint32_t wish, uint8_t asked, int32_t limit)
{
	return (uint8_t)MIN(MIN(wish, (uint32_t)limit), (uint32_t)asked);
}

static struct rdma_conn_param apply_rule(const struct negotiate_limits *limits,
					 const struct rdma_conn_param *asked,
					 const struct rdmamap_wish *wish)
{
	/*
	 * rdma_cm has already swapped the peer's two depths, so they are from this end's point of
	 * view.
	 */
	const uint8_t responder = asked ? asked->responder_resources : UINT8_MAX;
	const uint8_t initiator = asked ? asked->initiator_depth : UINT8_MAX;

	return (struct rdma_conn_param){
		.private_data = wish->private_data_len ? wish->private_data : NULL,
		.private_data_len = (uint8_t)wish->private_data_len,
		.responder_resources =
			least_depth(wish->responder_resources, responder, limits->max_qp_rd_atom),
		.initiator_depth =
			least_depth(wish->initiator_depth, initiator, limits->max_qp_init_rd_atom),
		.flow_control = wish->flow_control != 0,
		.retry_count = (uint8_t)MIN(wish->retry_count, MOST_RETRIES),
		.rnr_retry_count = (uint8_t)MIN(wish->rnr_retry_count, MOST_RETRIES),
	};
}

int negotiate_params(const struct negotiate_limits *limits, const struct rdma_conn_param *asked,
		     const struct rdmamap_wish *wish, size_t wish_size,
		     struct rdma_conn_param *agreed, struct caller_why why)
{
	struct rdmamap_wish ours;

	rdmamap_wish_init(&ours);
	if (wish && (sized_read(&ours, sizeof(ours), wish, wish_size) || ours.reserved))
		return caller_fail(why, -E2BIG, REASON_BAD_ARGUMENT,
				   "The wish sets a member that this library does not know. "
				   "Start it with rdmamap_wish_init(), or upgrade the library.");
	if (limits->max_qp_rd_atom < 0 || limits->max_qp_init_rd_atom < 0)
		return caller_fail(why, -ENODATA, REASON_NO_LIMITS,
				   "The answer lacks the device's limits on RDMA READs. "
				   "Fill them in from ibv_query_device().");

	const int err = negotiate_check_private_data(
		limits->transport, asked ? RDMAMAP_STEP_ACCEPT : RDMAMAP_STEP_CONNECT,
		ours.private_data, ours.private_data_len, why);

	if (!err)
		*agreed = apply_rule(limits, asked, &ours);
	return err;
}

int rdmamap_negotiate_sized(const struct rdmamap_answer *device, size_t device_size,
			    const struct rdma_conn_param *asked, const struct rdmamap_wish *wish,
			    size_t wish_size, struct rdma_conn_param *agreed,
			    struct rdmamap_why *why, size_t why_size)
{
	const struct caller_why to = { why, why_size };

	if (!device || !agreed || device_size < offsetof(struct rdmamap_answer, max_res_rd_atom))
		return caller_fail(to, -EINVAL, REASON_BAD_ARGUMENT,
				   "Negotiation needs a device's answer and room for the result.");

	const struct negotiate_limits limits = { device->transport, device->max_qp_rd_atom,
						 device->max_qp_init_rd_atom };

	return negotiate_params(&limits, asked, wish, wish_size, agreed, to);
}

int negotiate_query_limits(struct ibv_context *verbs, struct negotiate_limits *limits)
{
	const enum ibv_transport_type type = verbs->device->transport_type;
	struct ibv_device_attr attributes;
	const int err = ibv_query_device(verbs, &attributes);

	if (err)
		return err > 0 ? -err : -EIO;
	limits->transport =
		type == IBV_TRANSPORT_IB ? RDMAMAP_TRANSPORT_IB : RDMAMAP_TRANSPORT_OTHER;
	if (type == IBV_TRANSPORT_IWARP)
		limits->transport = RDMAMAP_TRANSPORT_IWARP;
	limits->max_qp_rd_atom = attributes.max_qp_rd_atom;
	limits->max_qp_init_rd_atom = attributes.max_qp_init_rd_atom;
	return 0;
}

static int negotiate_for_id(struct rdma_cm_id *id, const struct rdma_conn_param *asked,
			    const struct rdmamap_wish *wish, size_t wish_size,
			    struct rdma_conn_param *agreed, struct caller_why why)
{
	CANCEL_DEFER();
	struct negotiate_limits limits = { 0 };

	if (!id || !id->verbs || !id->qp)
		return caller_fail(why, -EINVAL, REASON_NO_QUEUE_PAIR,
				   "The id has no queue pair. Call rdma_create_qp() first.");

	const int err = negotiate_query_limits(id->verbs, &limits);

	if (err)
		return caller_fail(why, err, REASON_NO_LIMITS,
				   "Cannot read the device's limits: %s.", strerror(-err));
	/* librdmacm keeps the low byte of each limit, and refuses any depth above that. */
	limits.max_qp_rd_atom &= UINT8_MAX;
	limits.max_qp_init_rd_atom &= UINT8_MAX;
	return negotiate_params(&limits, asked, wish, wish_size, agreed, why);
}

static int explain_errno(struct caller_why why, const char *call)
{
	const int err = negative_errno();

	return caller_fail(why, err, REASON_RDMA_CM_FAILED, "%s failed: %s.", call, strerror(-err));
}

int rdmamap_accept_sized(struct rdma_cm_id *id, const struct rdma_conn_param *asked,
			 const struct rdmamap_wish *wish, size_t wish_size,
			 struct rdma_conn_param *agreed, struct rdmamap_why *why, size_t why_size)
{
	const struct caller_why to = { why, why_size };
	struct rdma_conn_param params;

	if (!asked)
		return caller_fail(to, -EINVAL, REASON_BAD_ARGUMENT,
				   "An accept needs the parameters of the peer's request.");

	const int err = negotiate_for_id(id, asked, wish, wish_size, &params, to);

	if (err)
		return err;
	if (agreed)
		*agreed = params;
	return rdma_accept(id, &params) ? explain_errno(to, "rdma_accept()") : 0;
}

int rdmamap_connect_sized(struct rdma_cm_id *id, const struct rdmamap_wish *wish, size_t wish_size,
			  struct rdma_conn_param *offered, struct rdmamap_why *why, size_t why_size)
{
	const struct caller_why to = { why, why_size };
	struct rdma_conn_param params;
	const int err = negotiate_for_id(id, NULL, wish, wish_size, &params, to);

	if (err)
		return err;
	if (offered)
		*offered = params;
	return rdma_connect(id, &params) ? explain_errno(to, "rdma_connect()") : 0;
}
