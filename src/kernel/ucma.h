/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Talks to the kernel's rdma_cm directly. librdmacm cannot hand an id to another process or adopt
 * one, and it opens every device that it meets, which can delay that device's removal. The kernel's
 * header clashes with librdmacm's, so only ucma.c includes it.
 *
 * A channel is a descriptor of UCMA_PATH. Functions return 0 or a negative errno.
 */
#ifndef KERNEL_UCMA_H
#define KERNEL_UCMA_H

#include <infiniband/sa.h>
#include <infiniband/verbs.h>
#include <stdint.h>
#include <sys/socket.h>

#define UCMA_PATH "/dev/infiniband/rdma_cm"

/* The parameters of a connection. The worker protocol sends this struct as it is. */
struct ucma_params {
	uint32_t qp_num;
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t flow_control;
	uint8_t retry_count;
	uint8_t rnr_retry_count;
	uint8_t srq;
	uint8_t reserved;
	uint8_t private_data_len;
	uint8_t private_data[256];
};

/*
 * In an event, the kernel's struct rdma_ucm_ece (enhanced connection establishment) is stored at
 * this offset in private_data, unless the private data reaches that far. Only iWARP's data can, and
 * iWARP has no ECE.
 */
#define UCMA_ECE_OFFSET 248

/* Initializes the members that struct ucma_params shares with the kernel's and librdmacm's. */
#define UCMA_PARAMS_OF(from)                                                              \
	.qp_num = (from)->qp_num, .responder_resources = (from)->responder_resources,     \
	.initiator_depth = (from)->initiator_depth, .flow_control = (from)->flow_control, \
	.retry_count = (from)->retry_count, .rnr_retry_count = (from)->rnr_retry_count,   \
	.srq = (from)->srq, .private_data_len = (from)->private_data_len

enum ucma_service {
	UCMA_CONNECTED, /* RC in RDMA_PS_TCP, as nearly all programs use */
	/* UD in RDMA_PS_IB. A connect is one request and one reply (SIDR). iWARP lacks this. */
	UCMA_DATAGRAM,
};

struct ucma_event {
	uint32_t id;  /* for a connect request, the new id */
	int32_t type; /* enum rdma_cm_event_type */
	int32_t status;
	enum ucma_service service;
	struct ucma_params params;
};

struct ucma_ends {
	struct sockaddr_storage local;
	struct sockaddr_storage peer;
	int32_t ibdev_index; /* -1 if the id has no device, or if the kernel is older than 5.9 */
	int32_t port;	     /* 0 if the id has no device */
};

/* Returns a non-blocking channel. Closing the channel destroys its ids. */
int ucma_open(void);

/*
 * Finds the device that a bind to @address would use, and leaves nothing bound. Fails with -ENODEV
 * if no device accepts the address.
 */
int ucma_try_bind(int channel, const struct sockaddr_storage *address, socklen_t length,
		  struct ucma_ends *ends);

/* Creates an id that listens in @address's family only. A @tos of 0 sets no type of service. */
int ucma_listen(int channel, enum ucma_service service, const struct sockaddr_storage *address,
		socklen_t length, int backlog, uint8_t tos, uint32_t *id);

int ucma_set_ack_timeout(int channel, uint32_t id, uint8_t timeout);
/* Sets the type of service, which is RoCE's traffic class. Call it before resolving the route. */
int ucma_set_tos(int channel, uint32_t id, uint8_t tos);

/* A client takes these steps in order. All but the first and the last complete with an event. */
int ucma_create(int channel, enum ucma_service service, uint32_t *id);
int ucma_resolve_address(int channel, uint32_t id, const struct sockaddr_storage *source,
			 const struct sockaddr_storage *peer, socklen_t length,
			 uint32_t timeout_ms);
int ucma_resolve_route(int channel, uint32_t id, uint32_t timeout_ms);
/*
 * Replaces ucma_resolve_route() with the path record of an earlier id, so that the subnet
 * administrator is not asked.
 */
int ucma_set_path(int channel, uint32_t id, const struct ibv_path_record *path);
/* On siw this blocks until TCP has connected, or a signal comes. */
int ucma_connect(int channel, uint32_t id, const struct ucma_params *params);
/* Call this after the CONNECT_RESPONSE event, once the queue pair is ready. */
int ucma_establish(int channel, uint32_t id);

void ucma_destroy(int channel, uint32_t id);

/* Takes the next event. Fails with -EAGAIN if none is waiting. */
int ucma_get_event(int channel, struct ucma_event *event);
int ucma_query(int channel, uint32_t id, struct ucma_ends *ends);
/* Gets the path record of an id whose route is resolved. */
int ucma_query_path(int channel, uint32_t id, struct ibv_path_record *path);

/*
 * Moves @id from the channel @from to @channel. This process must have opened @channel, but any
 * process may have opened @from. If several processes try at once, only one succeeds.
 */
int ucma_migrate(int channel, uint32_t id, int from);

/* Gets the arguments for ibv_modify_qp() that bring the connection's queue pair to @state. */
int ucma_qp_attributes(int channel, uint32_t id, enum ibv_qp_state state,
		       struct ibv_qp_attr *attributes, int *mask);

int ucma_accept(int channel, uint32_t id, const struct ucma_params *params);
int ucma_reject(int channel, uint32_t id, const void *private_data, uint8_t length);
int ucma_notify(int channel, uint32_t id, enum ibv_event_type event);
int ucma_disconnect(int channel, uint32_t id);

#endif
