/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions keep a server reachable on a port while addresses and devices change. They are in
 * librdmamap-ulp. See rdmamap-listen(3).
 *
 * There are two ways to get connections. A listener listens in your own process, on your rdma_cm
 * event channel. A worker takes connections from a port that rdma-listend shares among processes.
 * Both give you each request together with the map's answer for its local address. Both tell you
 * when a device appears and when you must release it.
 *
 * On failure, a function returns a negative errno value. Only one thread at a time can use a
 * listener or a worker.
 */
#ifndef RDMAMAP_LISTEN_H
#define RDMAMAP_LISTEN_H

#include <rdmamap/conn.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The functions of a listener or a worker call these callbacks. Any of them can be NULL. A callback
 * must not call any function of this header, except rdmamap_listener_release() and
 * rdmamap_worker_release(). A thread cannot be cancelled inside a callback.
 */
struct rdmamap_callbacks {
	/*
	 * Called before the first request on the device @verbs. Create what you need for each
	 * device here, such as a protection domain. The pointer that you store in @device_data
	 * comes back with each request. If you return a negative errno, you get no requests from
	 * the device, and the callback is called again later.
	 */
	int (*device_added)(void *context, struct ibv_context *verbs, void **device_data);
	/*
	 * Called when the device is being removed, or the listener or worker is being closed.
	 * Destroy everything that you created on @verbs. Then release the device, either in this
	 * callback or later. A close does not wait for a release, so during a close you must
	 * finish the clean-up before you return. If this callback is NULL, the device is released
	 * at once.
	 */
	void (*device_leaving)(void *context, struct ibv_context *verbs, void *device_data);
	/*
	 * Called with a line for your log. @status is 0 for information. Otherwise the line
	 * describes a failure, and the library will try again.
	 */
	void (*report)(void *context, int status, const char *message);
};

/* The source of a request's answer. */
enum rdmamap_mapped {
	/*
	 * The address is not in the map, or no map is available and the address had no RDMA port in
	 * the last one. The answer has only what the kernel reported.
	 */
	RDMAMAP_MAPPED_NO = 0,
	RDMAMAP_MAPPED_YES = 1,
	/* No map is available at the moment, so the answer is from the last one. */
	RDMAMAP_MAPPED_STALE = 2
};

/*
 * A new connection or connect request. Exactly one of @id, @conn and @socket is set, and you must
 * destroy or close it.
 */
struct rdmamap_request {
	struct rdma_cm_id *id;	   /* from a listener */
	struct rdmamap_conn *conn; /* from a shared rdma_cm port */
	/* The device. On TCP this is NULL if the local address has no usable RDMA device. */
	struct ibv_context *verbs;
	void *device_data;
	/*
	 * The depths and the private data that the peer sent, or NULL on TCP. The pointer is valid
	 * until you acknowledge the event or close @conn.
	 */
	const struct rdma_conn_param *asked;
	int32_t socket; /* from a shared TCP port: blocking and close-on-exec; otherwise -1 */
	int32_t mapped; /* enum rdmamap_mapped */
	struct sockaddr_storage local;
	struct sockaddr_storage peer;
};

/* A listener listens in this process. Use one listener for all the ports of a process. */
struct rdmamap_listener;

int rdmamap_listener_open_sized(struct rdmamap_listener **listener, struct rdmamap *map,
				struct rdma_event_channel *channel,
				const struct rdmamap_callbacks *callbacks, size_t callbacks_size,
				void *context);

/*
 * Creates a listener. You still own @map and @channel, and must keep them open until the listener
 * is closed. @callbacks can be NULL. @context is passed to each callback.
 */
static inline int rdmamap_listener_open(struct rdmamap_listener **listener, struct rdmamap *map,
					struct rdma_event_channel *channel,
					const struct rdmamap_callbacks *callbacks, void *context)
{
	return rdmamap_listener_open_sized(listener, map, channel, callbacks, sizeof(*callbacks),
					   context);
}

/*
 * Starts to listen on @port, which is in host byte order and must not be 0. @address is NULL for
 * all addresses, 0.0.0.0 or :: for all addresses of that family, or one address, which does not
 * have to exist yet. A port number in @address is ignored. A @backlog of 0 means 256. @id_context
 * becomes the context of each request's id.
 *
 * One call can need several listens in the kernel. Returns how many of them are up. The others are
 * reported through the report callback and tried again. Fails with -EEXIST if the listener already
 * covers this address and port.
 */
int rdmamap_listener_add(struct rdmamap_listener *listener, const struct sockaddr *address,
			 uint16_t port, int backlog, void *id_context);
/*
 * Undoes rdmamap_listener_add(). Existing connections are not affected. Fails with -ENOENT if this
 * address and port were not added.
 */
int rdmamap_listener_remove(struct rdmamap_listener *listener, const struct sockaddr *address,
			    uint16_t port);

/* Returns a file descriptor. Poll it together with the descriptor of the event channel. */
int rdmamap_listener_fd(const struct rdmamap_listener *listener);
/*
 * Call this when the listener's descriptor is readable. It adapts the listens to the map, retries
 * those that failed, and calls the callbacks.
 *
 * Acknowledge all events before you call this, rdmamap_listener_remove() or
 * rdmamap_listener_close(), because these functions can destroy listens.
 */
void rdmamap_listener_process(struct rdmamap_listener *listener);

/* The result of rdmamap_listener_event(). You must acknowledge the event in every case. */
enum rdmamap_verdict {
	RDMAMAP_EVENT_OTHER = 0,   /* the event is about one of your own ids */
	RDMAMAP_EVENT_HANDLED = 1, /* the listener has dealt with the event */
	RDMAMAP_EVENT_REQUEST = 2  /* a connect request; @request and @answer are filled in */
};

int rdmamap_listener_event_sized(struct rdmamap_listener *listener, struct rdma_cm_event *event,
				 struct rdmamap_request *request, size_t request_size,
				 struct rdmamap_answer *answer, size_t answer_size);

/*
 * Pass every event from the channel to this function. It returns an enum rdmamap_verdict, which
 * says what you have to do. @answer can be NULL.
 */
static inline int rdmamap_listener_event(struct rdmamap_listener *listener,
					 struct rdma_cm_event *event,
					 struct rdmamap_request *request,
					 struct rdmamap_answer *answer)
{
	return rdmamap_listener_event_sized(listener, event, request, sizeof(*request), answer,
					    sizeof(*answer));
}

/*
 * Call this after device_leaving, when nothing in this process uses @verbs any more. The removal of
 * the device can then finish. Fails with -ENOENT if the device is not leaving.
 */
int rdmamap_listener_release(struct rdmamap_listener *listener, struct ibv_context *verbs);

/* Describes one of the listens that a listener keeps in the kernel. */
struct rdmamap_listen {
	struct sockaddr_storage address; /* includes the port number */
	/*
	 * 0 if the listen is up, and -ENXIO while the address has no usable RDMA port. Any other
	 * value is the error with which the kernel refused the listen.
	 */
	int32_t status;
	int32_t ibdev_index; /* the device; -1 for a wildcard, or if the listen is not up */
};

int rdmamap_listener_listens_sized(const struct rdmamap_listener *listener,
				   struct rdmamap_listen *listens, size_t listen_size,
				   size_t count);

/* Stores up to @count of the listener's listens, and returns how many there are. */
static inline int rdmamap_listener_listens(const struct rdmamap_listener *listener,
					   struct rdmamap_listen *listens, size_t count)
{
	return rdmamap_listener_listens_sized(listener, listens, sizeof(*listens), count);
}

/*
 * Frees the listener, which can be NULL. It calls device_leaving for each device and does not wait
 * for a release, so the callback must finish its clean-up before it returns.
 */
void rdmamap_listener_close(struct rdmamap_listener *listener);

enum rdmamap_protocol {
	RDMAMAP_PROTOCOL_RDMA = 0,
	RDMAMAP_PROTOCOL_TCP = 1
};

/*
 * Names a shared port, and selects which of its connections a worker wants. Fill it with zeros
 * first. The worker gets the connections that match each of @device, @netdev and @subnet that you
 * set. If you set none of them, it gets the connections that no other worker selects.
 */
struct rdmamap_join {
	int32_t protocol; /* enum rdmamap_protocol */
	int32_t port;
	int32_t device_port; /* the port of @device; 0 for any port */
	int32_t prefix_len;  /* the prefix length of @subnet */
	const char *device;
	const char *netdev;	       /* the netdev that has the local address */
	const struct sockaddr *subnet; /* the subnet that the local address is in */
};

/* A worker receives connections from one port that rdma-listend shares. */
struct rdmamap_worker;

int rdmamap_worker_open_sized(struct rdmamap_worker **worker, const char *runtime_dir,
			      const struct rdmamap_join *join, size_t join_size,
			      const struct rdmamap_callbacks *callbacks, size_t callbacks_size,
			      void *context);

/*
 * Creates a worker, and does not wait for rdma-listend. The worker joins the port as soon as that
 * daemon runs, and joins again after each restart. @runtime_dir has the same meaning as in
 * rdmamap_open(). @callbacks can be NULL. @context is passed to each callback.
 */
static inline int rdmamap_worker_open(struct rdmamap_worker **worker, const char *runtime_dir,
				      const struct rdmamap_join *join,
				      const struct rdmamap_callbacks *callbacks, void *context)
{
	return rdmamap_worker_open_sized(worker, runtime_dir, join, sizeof(*join), callbacks,
					 sizeof(*callbacks), context);
}

/*
 * Returns a file descriptor that is readable when you should call rdmamap_worker_next(). The
 * descriptor stays the same when rdma-listend restarts.
 */
int rdmamap_worker_fd(const struct rdmamap_worker *worker);

int rdmamap_worker_next_sized(struct rdmamap_worker *worker, struct rdmamap_request *request,
			      size_t request_size, struct rdmamap_answer *answer,
			      size_t answer_size);

/*
 * Stores the next request and returns 1. The request then belongs to this process alone. Returns 0
 * when there is nothing more to do. The function never blocks, and it calls the callbacks. @answer
 * can be NULL.
 *
 * A negative result means that rdma-listend refused the worker, and the report callback gets the
 * explanation. The error is -EACCES if this user may not join, -ENOENT if the port is not shared,
 * -EUSERS if there are too many workers, and -EPROTONOSUPPORT if the daemon uses another version of
 * the protocol. The worker stays valid and tries to join again.
 */
static inline int rdmamap_worker_next(struct rdmamap_worker *worker,
				      struct rdmamap_request *request,
				      struct rdmamap_answer *answer)
{
	return rdmamap_worker_next_sized(worker, request, sizeof(*request), answer,
					 sizeof(*answer));
}

/* Returns 1 if the worker has joined its port at the moment, and 0 if it has not. */
int rdmamap_worker_joined(const struct rdmamap_worker *worker);
/* Works like rdmamap_listener_release(). Close the device's connections first. */
int rdmamap_worker_release(struct rdmamap_worker *worker, struct ibv_context *verbs);
/*
 * Stops taking requests. Those that you were offered but have not taken go to other workers. While
 * you still have connections, keep calling rdmamap_worker_next(), so that you learn when a device
 * is removed.
 */
void rdmamap_worker_leave(struct rdmamap_worker *worker);
/*
 * Frees the worker, which can be NULL. It leaves the port, calls device_leaving for each device,
 * and closes the devices' contexts. End your connections first.
 */
void rdmamap_worker_close(struct rdmamap_worker *worker);

#ifdef __cplusplus
}
#endif

#endif
