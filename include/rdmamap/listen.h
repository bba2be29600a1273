/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * librdmamap-ulp: "this port, on any address", said once.
 *
 * A listener keeps listens on the caller's own rdma_cm event channel. A worker takes connections
 * from a port that rdma-listend shares among processes. Both give each request with its map answer,
 * and tell their caller when a device comes and when it must be released.
 *
 * Failures are negative errno values. One thread at a time may use a listener or a worker.
 */
#ifndef RDMAMAP_LISTEN_H
#define RDMAMAP_LISTEN_H

#include <rdmamap/conn.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Called from inside the listener's or worker's functions; any may be NULL. Of those functions a
 * callback may call only the one that releases a device. The thread cannot be cancelled in one.
 */
struct rdmamap_callbacks {
	/*
	 * Before the first request on @verbs. What it stores in @device_data comes with each
	 * request. After a negative errno the device's requests are turned away, and it is called
	 * again later.
	 */
	int (*device_added)(void *context, struct ibv_context *verbs, void **device_data);
	/*
	 * The device is being removed, or the handle closed. Destroy all that was made on @verbs,
	 * then release the device, in this call or later. With no such callback it is released at
	 * once.
	 */
	void (*device_leaving)(void *context, struct ibv_context *verbs, void *device_data);
	/* A line for the log: news with @status 0, or a failure that is being retried. */
	void (*report)(void *context, int status, const char *message);
};

/* How far to trust a request's answer. */
enum rdmamap_mapped {
	/* The map lacks the address. The answer holds only what the kernel told of the request. */
	RDMAMAP_MAPPED_NO = 0,
	RDMAMAP_MAPPED_YES = 1,
	/* There is no map at present. The answer is from the last one. */
	RDMAMAP_MAPPED_STALE = 2
};

/* Exactly one of id, conn and socket is set, and is the caller's to destroy or close. */
struct rdmamap_request {
	struct rdma_cm_id *id;	   /* from a listener */
	struct rdmamap_conn *conn; /* from a shared rdma_cm port */
	/* NULL on TCP if the address has no device, or none that can be used. */
	struct ibv_context *verbs;
	void *device_data;
	/*
	 * The peer's depths and private data; NULL on TCP. Valid until the event is acknowledged or
	 * conn is closed.
	 */
	const struct rdma_conn_param *asked;
	int32_t socket; /* from a shared TCP port: blocking and close-on-exec; else -1 */
	int32_t mapped; /* enum rdmamap_mapped */
	struct sockaddr_storage local;
	struct sockaddr_storage peer;
};

/* Listens in this process. Use one listener for all of a process's ports. */
struct rdmamap_listener;

int rdmamap_listener_open_sized(struct rdmamap_listener **listener, struct rdmamap *map,
				struct rdma_event_channel *channel,
				const struct rdmamap_callbacks *callbacks, size_t callbacks_size,
				void *context);

/* @map and @channel stay the caller's and must outlive the listener. @callbacks may be NULL. */
static inline int rdmamap_listener_open(struct rdmamap_listener **listener, struct rdmamap *map,
					struct rdma_event_channel *channel,
					const struct rdmamap_callbacks *callbacks, void *context)
{
	return rdmamap_listener_open_sized(listener, map, channel, callbacks, sizeof(*callbacks),
					   context);
}

/*
 * Listens on @port (host order, not 0) from now on. @address is NULL for every address, 0.0.0.0 or
 * :: for every one of that family, or one address, which need not exist yet; its own port is
 * ignored. @backlog 0 means 256. Each request's id starts with @id_context as its context.
 *
 * Returns how many of the kernel listens are up. The rest are reported and retried. Fails with
 * -EEXIST if the listener already covers this address and port.
 */
int rdmamap_listener_add(struct rdmamap_listener *listener, const struct sockaddr *address,
			 uint16_t port, int backlog, void *id_context);
/* Undoes rdmamap_listener_add(). Connections live on. Fails with -ENOENT. */
int rdmamap_listener_remove(struct rdmamap_listener *listener, const struct sockaddr *address,
			    uint16_t port);

/* Poll it beside the channel's descriptor. */
int rdmamap_listener_fd(const struct rdmamap_listener *listener);
/*
 * Call when that descriptor is readable. It follows the map, retries, and makes the callbacks. It
 * may destroy listens, as may the functions that remove and close, so acknowledge all events first.
 */
void rdmamap_listener_process(struct rdmamap_listener *listener);

/* Whose event it was. Whichever it is, the caller acknowledges it. */
enum rdmamap_verdict {
	RDMAMAP_EVENT_OTHER = 0,   /* about one of the caller's own ids */
	RDMAMAP_EVENT_HANDLED = 1, /* the listener's; nothing more to do */
	RDMAMAP_EVENT_REQUEST = 2  /* a connect request for the caller, with its answer */
};

int rdmamap_listener_event_sized(struct rdmamap_listener *listener, struct rdma_cm_event *event,
				 struct rdmamap_request *request, size_t request_size,
				 struct rdmamap_answer *answer, size_t answer_size);

/* Show it every event from the channel. Returns an enum rdmamap_verdict. @answer may be NULL. */
static inline int rdmamap_listener_event(struct rdmamap_listener *listener,
					 struct rdma_cm_event *event,
					 struct rdmamap_request *request,
					 struct rdmamap_answer *answer)
{
	return rdmamap_listener_event_sized(listener, event, request, sizeof(*request), answer,
					    sizeof(*answer));
}

/*
 * Answers device_leaving: nothing in this process uses @verbs any more, so the device's removal can
 * go through. Fails with -ENOENT if that device is not leaving.
 */
int rdmamap_listener_release(struct rdmamap_listener *listener, struct ibv_context *verbs);

/* One kernel listen. */
struct rdmamap_listen {
	struct sockaddr_storage address; /* with the port */
	/* 0 if it is up, -ENXIO while the address has no usable port, else the kernel's refusal. */
	int32_t status;
	int32_t ibdev_index; /* -1 for a wildcard, or if it is not up */
};

int rdmamap_listener_listens_sized(const struct rdmamap_listener *listener,
				   struct rdmamap_listen *listens, size_t listen_size,
				   size_t count);

/* Stores the first @count listens and returns how many there are. */
static inline int rdmamap_listener_listens(const struct rdmamap_listener *listener,
					   struct rdmamap_listen *listens, size_t count)
{
	return rdmamap_listener_listens_sized(listener, listens, sizeof(*listens), count);
}

/* Calls device_leaving for each device, which cannot be put off this time. NULL is allowed. */
void rdmamap_listener_close(struct rdmamap_listener *listener);

enum rdmamap_protocol {
	RDMAMAP_PROTOCOL_RDMA = 0,
	RDMAMAP_PROTOCOL_TCP = 1
};

/*
 * A shared port, and which of its connections to take: those that match every selector that is
 * set, or with none set, those that no other worker selects. Start from all zeros.
 */
struct rdmamap_join {
	int32_t protocol; /* enum rdmamap_protocol */
	int32_t port;
	int32_t device_port; /* of device; 0 for any */
	int32_t prefix_len;  /* of subnet */
	const char *device;
	const char *netdev;	       /* the one that has the local address */
	const struct sockaddr *subnet; /* of the local address */
};

/* One place at a shared port. */
struct rdmamap_worker;

int rdmamap_worker_open_sized(struct rdmamap_worker **worker, const char *runtime_dir,
			      const struct rdmamap_join *join, size_t join_size,
			      const struct rdmamap_callbacks *callbacks, size_t callbacks_size,
			      void *context);

/*
 * Does not wait: the worker joins as soon as rdma-listend runs, and again after each restart.
 * @runtime_dir is as for rdmamap_open(). @callbacks may be NULL.
 */
static inline int rdmamap_worker_open(struct rdmamap_worker **worker, const char *runtime_dir,
				      const struct rdmamap_join *join,
				      const struct rdmamap_callbacks *callbacks, void *context)
{
	return rdmamap_worker_open_sized(worker, runtime_dir, join, sizeof(*join), callbacks,
					 sizeof(*callbacks), context);
}

/* Readable when rdmamap_worker_next() has work. It stays the same through restarts. */
int rdmamap_worker_fd(const struct rdmamap_worker *worker);

int rdmamap_worker_next_sized(struct rdmamap_worker *worker, struct rdmamap_request *request,
			      size_t request_size, struct rdmamap_answer *answer,
			      size_t answer_size);

/*
 * Returns 1 with a request, which is now this process's alone, and 0 when there is no more to do.
 * It does not block, and it makes the callbacks. @answer may be NULL.
 *
 * A failure is a refusal by rdma-listend, whose words go to the report callback: -EACCES if this
 * user may not join, -ENOENT if there is no such port, -EPROTONOSUPPORT if it is too old. The
 * worker stays valid and asks again.
 */
static inline int rdmamap_worker_next(struct rdmamap_worker *worker,
				      struct rdmamap_request *request,
				      struct rdmamap_answer *answer)
{
	return rdmamap_worker_next_sized(worker, request, sizeof(*request), answer,
					 sizeof(*answer));
}

/* 1 while rdma-listend counts this worker in, else 0. */
int rdmamap_worker_joined(const struct rdmamap_worker *worker);
/* As rdmamap_listener_release(). Close the device's connections first. */
int rdmamap_worker_release(struct rdmamap_worker *worker, struct ibv_context *verbs);
/*
 * Takes no more requests; those on their way go to other workers. While connections remain, keep
 * calling rdmamap_worker_next(), which still tells of devices that leave.
 */
void rdmamap_worker_leave(struct rdmamap_worker *worker);
/* Leaves, calls device_leaving for each device, and closes their contexts. NULL is allowed. */
void rdmamap_worker_close(struct rdmamap_worker *worker);

#ifdef __cplusplus
}
#endif

#endif
