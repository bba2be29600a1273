/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions choose connection parameters that both ends and the device support, and handle
 * the connections of a shared port. They are in librdmamap-ulp. See rdmamap-conn(3).
 *
 *	struct rdmamap_wish wish;
 *	struct rdma_conn_param agreed;
 *
 *	rdmamap_wish_init(&wish);
 *	wish.responder_resources = 16;
 *	err = rdmamap_accept(event->id, &event->param.conn, &wish, &agreed, &why);
 *
 * On failure, a function returns a negative errno value and fills in @why, unless @why is NULL. On
 * success it leaves @why alone.
 */
#ifndef RDMAMAP_CONN_H
#define RDMAMAP_CONN_H

#include <rdma/rdma_cma.h>
#include <rdmamap.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A depth is the number of RDMA READs and atomics that can be outstanding at one time. This value
 * asks for the greatest depth that the peer and the device allow.
 */
#define RDMAMAP_DEPTH_MOST UINT32_MAX

/*
 * The connection parameters that the caller would like to have. The numbers have 32 bits, not 8
 * as in struct rdma_conn_param. So a wish for a depth of 256 or more does not wrap around. It is
 * lowered to what the peer and the device allow.
 */
struct rdmamap_wish {
	const void *private_data;
	size_t private_data_len;
	uint32_t responder_resources; /* the depth for operations that the peer starts */
	uint32_t initiator_depth;     /* the depth for operations that this end starts */
	uint32_t flow_control;	      /* 0 or 1 */
	uint32_t retry_count;	      /* 0 to 7; both ends use the connecting end's value */
	uint32_t rnr_retry_count;     /* 0 to 7, where 7 means to retry for ever */
	uint32_t reserved;	      /* must be 0 */
};

/* Sets the defaults: the greatest depths and retry counts, flow control, and no private data. */
static inline void rdmamap_wish_init(struct rdmamap_wish *wish)
{
	memset(wish, 0, sizeof(*wish));
	wish->responder_resources = RDMAMAP_DEPTH_MOST;
	wish->initiator_depth = RDMAMAP_DEPTH_MOST;
	wish->flow_control = 1;
	wish->retry_count = 7;
	wish->rnr_retry_count = 7;
}

/* The steps of connection set-up that can carry private data. */
enum rdmamap_step {
	RDMAMAP_STEP_CONNECT = 1,
	RDMAMAP_STEP_ACCEPT = 2,
	RDMAMAP_STEP_REJECT = 3
};

/* Returns how many bytes of private data @step can carry on @transport, or -EINVAL. */
int rdmamap_private_data_limit(int32_t transport, int32_t step);

int rdmamap_negotiate_sized(const struct rdmamap_answer *device, size_t device_size,
			    const struct rdma_conn_param *asked, const struct rdmamap_wish *wish,
			    size_t wish_size, struct rdma_conn_param *agreed,
			    struct rdmamap_why *why, size_t why_size);

/*
 * Computes connection parameters, without sending anything. Each depth in @agreed is the smallest
 * of three values: the one in @wish, the one in @asked, and the device's limit. The limit is
 * max_qp_rd_atom for responder_resources, and max_qp_init_rd_atom for initiator_depth. qp_num and
 * srq are set to 0, and the other members come from @wish.
 *
 * Only those two limits and the transport are read from @device. To accept, pass the parameters of
 * the connect request in @asked, exactly as rdma_cm reports them. To connect, pass NULL as @asked.
 * If @wish is NULL, the defaults of rdmamap_wish_init() are used.
 *
 * Fails with -EMSGSIZE if the private data is too long, and with -ENODATA if a limit is unknown.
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

/*
 * Computes the parameters for the device of @id, as rdmamap_negotiate() does, and calls
 * rdma_accept() with them. @id must have a queue pair. @agreed can be NULL.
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

/*
 * Computes the parameters for the device of @id, and calls rdma_connect() with them. @id must have
 * a queue pair. @offered can be NULL. The peer can accept with lower depths than those in @offered.
 */
static inline int rdmamap_connect(struct rdma_cm_id *id, const struct rdmamap_wish *wish,
				  struct rdma_conn_param *offered, struct rdmamap_why *why)
{
	return rdmamap_connect_sized(id, wish, sizeof(*wish), offered, why, sizeof(*why));
}

/*
 * An rdma_cm connection that a worker received from a shared port; see <rdmamap/listen.h>. It takes
 * the place of a struct rdma_cm_id, because librdmacm cannot create one for a request that another
 * process received. Any thread can use it, but only one at a time.
 */
struct rdmamap_conn;

/* Moves a new RC queue pair to the INIT state, so that you can post receives before you accept. */
int rdmamap_conn_init_qp(struct rdmamap_conn *conn, struct ibv_qp *qp);

int rdmamap_conn_accept_sized(struct rdmamap_conn *conn, struct ibv_qp *qp,
			      const struct rdmamap_wish *wish, size_t wish_size,
			      struct rdma_conn_param *agreed, struct rdmamap_why *why,
			      size_t why_size);

/*
 * Computes the parameters as rdmamap_negotiate() does, makes @qp ready, and accepts the request.
 * Create @qp yourself, on the request's verbs context. @agreed can be NULL. After a failure with
 * -EMSGSIZE, you can still accept or reject the request.
 */
static inline int rdmamap_conn_accept(struct rdmamap_conn *conn, struct ibv_qp *qp,
				      const struct rdmamap_wish *wish,
				      struct rdma_conn_param *agreed, struct rdmamap_why *why)
{
	return rdmamap_conn_accept_sized(conn, qp, wish, sizeof(*wish), agreed, why, sizeof(*why));
}

int rdmamap_conn_reject_sized(struct rdmamap_conn *conn, const void *private_data,
			      size_t private_data_len, struct rdmamap_why *why, size_t why_size);

/* Rejects the request. You must still close @conn afterwards. */
static inline int rdmamap_conn_reject(struct rdmamap_conn *conn, const void *private_data,
				      size_t private_data_len, struct rdmamap_why *why)
{
	return rdmamap_conn_reject_sized(conn, private_data, private_data_len, why, sizeof(*why));
}

/* Returns a file descriptor that is readable while an event is waiting. */
int rdmamap_conn_fd(const struct rdmamap_conn *conn);
/*
 * Stores the next event and its status, and returns 1. Returns 0 if no event is waiting, and never
 * blocks. @status can be NULL. You do not acknowledge these events.
 */
int rdmamap_conn_event(struct rdmamap_conn *conn, enum rdma_cm_event_type *event, int *status);
/*
 * Works like rdma_notify(). Call it with IBV_EVENT_COMM_EST if data arrives on the queue pair
 * before the connection is established.
 */
int rdmamap_conn_notify(struct rdmamap_conn *conn, enum ibv_event_type event);
/* Works like rdma_disconnect(): flushes @qp, unless that is NULL, and tells the peer. */
int rdmamap_conn_disconnect(struct rdmamap_conn *conn, struct ibv_qp *qp);
/* Frees @conn, which can be NULL. A pending request is rejected, and a live connection ends. */
void rdmamap_conn_close(struct rdmamap_conn *conn);

#ifdef __cplusplus
}
#endif

#endif
