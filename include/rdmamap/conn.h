/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * librdmamap-ulp: connection parameters, and the connections of a shared port.
 *
 *	struct rdmamap_wish wish;
 *	struct rdma_conn_param agreed;
 *
 *	rdmamap_wish_init(&wish);
 *	wish.responder_resources = 16;
 *	err = rdmamap_accept(event->id, &event->param.conn, &wish, &agreed, &why);
 *
 * Failures are negative errno values. Every @why may be NULL, and is written on failure only.
 */
#ifndef RDMAMAP_CONN_H
#define RDMAMAP_CONN_H

#include <rdma/rdma_cma.h>
#include <rdmamap.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As a depth: as many as the peer and the device allow. */
#define RDMAMAP_DEPTH_MOST UINT32_MAX

/* What the ULP would like. The members are wide so that no value is cut short on the way in. */
struct rdmamap_wish {
	const void *private_data;
	size_t private_data_len;
	uint32_t responder_resources; /* READs and atomics that the peer may have outstanding */
	uint32_t initiator_depth;     /* those that this end may have outstanding */
	uint32_t flow_control;	      /* 0 or 1 */
	uint32_t retry_count;	      /* 0 to 7; the connecting end's count holds for both */
	uint32_t rnr_retry_count;     /* 0 to 7, which means for ever */
	uint32_t reserved;	      /* 0 */
};

/* The most of both depths and both retry counts, flow control, and no private data. */
static inline void rdmamap_wish_init(struct rdmamap_wish *wish)
{
	memset(wish, 0, sizeof(*wish));
	wish->responder_resources = RDMAMAP_DEPTH_MOST;
	wish->initiator_depth = RDMAMAP_DEPTH_MOST;
	wish->flow_control = 1;
	wish->retry_count = 7;
	wish->rnr_retry_count = 7;
}

enum rdmamap_step {
	RDMAMAP_STEP_CONNECT = 1,
	RDMAMAP_STEP_ACCEPT = 2,
	RDMAMAP_STEP_REJECT = 3
};

/* How many bytes of private data @step carries on @transport, or -EINVAL. */
int rdmamap_private_data_limit(int32_t transport, int32_t step);

int rdmamap_negotiate_sized(const struct rdmamap_answer *device, size_t device_size,
			    const struct rdma_conn_param *asked, const struct rdmamap_wish *wish,
			    size_t wish_size, struct rdma_conn_param *agreed,
			    struct rdmamap_why *why, size_t why_size);

/*
 * The rule, as a pure function. Each depth in @agreed is the least of @wish, of @asked and of the
 * device's limit: max_qp_rd_atom for responder_resources, max_qp_init_rd_atom for initiator_depth.
 * The rest comes from @wish; qp_num and srq are 0.
 *
 * Of @device only those two limits and the transport are read. @asked is a connect request's
 * parameters as rdma_cm reports them, or NULL to connect. @wish NULL means rdmamap_wish_init().
 * Fails with -EMSGSIZE for too much private data and -ENODATA if a limit is unknown.
 */
static inline int rdmamap_negotiate(const struct rdmamap_answer *device,
				    const struct rdma_conn_param *asked,
				    const struct rdmamap_wish *wish, struct rdma_conn_param *agreed,
				    struct rdmamap_why *why)
{
	return rdmamap_negotiate_sized(device, sizeof(*device), asked, wish, sizeof(*wish), agreed,
				       why, sizeof(*why));
}

int rdmamap_accept_sized(struct rdma_cm_id *id, const struct rdma_conn_param *asked,
			 const struct rdmamap_wish *wish, size_t wish_size,
			 struct rdma_conn_param *agreed, struct rdmamap_why *why, size_t why_size);

/* Negotiates for @id's device and calls rdma_accept(). @id needs a queue pair. @agreed may be NULL.
 */
static inline int rdmamap_accept(struct rdma_cm_id *id, const struct rdma_conn_param *asked,
				 const struct rdmamap_wish *wish, struct rdma_conn_param *agreed,
				 struct rdmamap_why *why)
{
	return rdmamap_accept_sized(id, asked, wish, sizeof(*wish), agreed, why, sizeof(*why));
}

int rdmamap_connect_sized(struct rdma_cm_id *id, const struct rdmamap_wish *wish, size_t wish_size,
			  struct rdma_conn_param *offered, struct rdmamap_why *why,
			  size_t why_size);

/* The same for rdma_connect(). The peer may lower the depths in @offered. */
static inline int rdmamap_connect(struct rdma_cm_id *id, const struct rdmamap_wish *wish,
				  struct rdma_conn_param *offered, struct rdmamap_why *why)
{
	return rdmamap_connect_sized(id, wish, sizeof(*wish), offered, why, sizeof(*why));
}

/*
 * An rdma_cm connection that a worker got from a shared port; see <rdmamap/listen.h>. It stands in
 * for a struct rdma_cm_id, which librdmacm cannot make for a request from another process. One
 * thread at a time may use it, which need not be the worker's.
 */
struct rdmamap_conn;

/* Moves a new reliable queue pair to INIT, so that receives can be posted before the accept. */
int rdmamap_conn_init_qp(struct rdmamap_conn *conn, struct ibv_qp *qp);

int rdmamap_conn_accept_sized(struct rdmamap_conn *conn, struct ibv_qp *qp,
			      const struct rdmamap_wish *wish, size_t wish_size,
			      struct rdma_conn_param *agreed, struct rdmamap_why *why,
			      size_t why_size);

/*
 * Negotiates, readies @qp and accepts. @qp is the caller's, made on the request's verbs context.
 * @agreed may be NULL. After -EMSGSIZE the request is still pending.
 */
static inline int rdmamap_conn_accept(struct rdmamap_conn *conn, struct ibv_qp *qp,
				      const struct rdmamap_wish *wish,
				      struct rdma_conn_param *agreed, struct rdmamap_why *why)
{
	return rdmamap_conn_accept_sized(conn, qp, wish, sizeof(*wish), agreed, why, sizeof(*why));
}

int rdmamap_conn_reject_sized(struct rdmamap_conn *conn, const void *private_data,
			      size_t private_data_len, struct rdmamap_why *why, size_t why_size);

/* Refuses the request. Close @conn afterwards. */
static inline int rdmamap_conn_reject(struct rdmamap_conn *conn, const void *private_data,
				      size_t private_data_len, struct rdmamap_why *why)
{
	return rdmamap_conn_reject_sized(conn, private_data, private_data_len, why, sizeof(*why));
}

/* Readable while an event waits. */
int rdmamap_conn_fd(const struct rdmamap_conn *conn);
/*
 * Returns 1 with the next event and its status (@status may be NULL), and 0 if there is none. It
 * does not block, and nothing is acknowledged.
 */
int rdmamap_conn_event(struct rdmamap_conn *conn, enum rdma_cm_event_type *event, int *status);
/* As rdma_notify(): passes on IBV_EVENT_COMM_EST, when data overtakes the handshake. */
int rdmamap_conn_notify(struct rdmamap_conn *conn, enum ibv_event_type event);
/* As rdma_disconnect(): flushes @qp, unless it is NULL, and tells the peer. */
int rdmamap_conn_disconnect(struct rdmamap_conn *conn, struct ibv_qp *qp);
/* Rejects a pending request and ends a live connection. NULL is allowed. */
void rdmamap_conn_close(struct rdmamap_conn *conn);

#ifdef __cplusplus
}
#endif

#endif
