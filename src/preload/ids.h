/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The program's rdma_cm ids that listen on a shared port, or may later do so. In the kernel, such
 * an id is bound to some other port and never listens.
 *
 * The ids_ functions need the lock, except ids_any_listens(). Failures are negative errno values.
 */
#ifndef PRELOAD_IDS_H
#define PRELOAD_IDS_H

#include <sys/queue.h>

#include "listen/membership.h"
#include "preload/channel.h"

/* What the program gave to rdma_bind_addr(). */
struct binding {
	struct ip_address address;
	int32_t scope;
	uint16_t port;
	bool both_families;
};

/*
 * Asks rdma-listend about a port. Returns 1 if it is shared, 0 if it is not, and -ENOTCONN if no
 * rdma-listend answers. This waits, so do not hold the lock.
 */
int joining_ask(const struct binding *binding);

/*
 * Joins a shared port. This waits, so do not hold the lock. Returns 0 if @membership has joined or
 * will keep trying. Otherwise it prints the cause, and returns the negative errno for
 * rdma_listen().
 */
int joining_start(struct membership *membership, const struct binding *binding, uint32_t backlog,
		  uint8_t tos);

struct rdma_cm_id;

struct tracked_id {
	uint32_t handle; /* the kernel's number for the id, which is unique across channels */
	uint64_t uid;	 /* librdmacm's number for the id */
	struct channel *channel;
	uint8_t tos;		/* RDMA_OPTION_ID_TOS, or 0 */
	int32_t ack_timeout;	/* RDMA_OPTION_ID_ACK_TIMEOUT, or -1 if it was not set */
	int32_t one_family;	/* RDMA_OPTION_ID_AFONLY, or -1 if it was not set */
	struct binding binding; /* the port in this is 0 until the id is bound to a shared port */
	/* a port that it bound itself because no rdma-listend answered, or 0 */
	uint16_t unshared_port;
	/* Set if the id's requests get their queue pairs in the default PD of the id's device. */
	struct rdma_cm_id *endpoint;
	bool listens;
	/*
	 * The members below are for an id that listens. A descriptor is negative if none was free.
	 */
	int timer; /* expires at membership.join_at */
	int64_t timer_due;
	int spare; /* closed to make room for a carrier when descriptors are short */
	struct membership membership;
	/* the requests delivered, which librdmacm counts among the id's events */
	uint32_t delivered;
	TAILQ_ENTRY(tracked_id) link;
};

TAILQ_HEAD(tracked_id_list, tracked_id);

extern struct tracked_id_list ids_listening;

int ids_add(uint32_t handle, uint64_t uid, struct channel *channel);
/* Returns NULL if the id is not tracked. @channel may be NULL. */
struct tracked_id *ids_find(const struct channel *channel, uint32_t handle);
/* Forgets an id. If it listens, it leaves its shared port. */
void ids_remove(struct tracked_id *id);
void ids_remove_of(const struct channel *channel);
/* Forgets all ids. Call it in a new child, since the listens stay with the parent. */
void ids_reset(void);
/* Closes @fd, which belongs to one of the listens of an intact channel. */
void ids_give_up(const struct channel *channel, int fd);
/* Reopens the descriptors that the listens of an intact channel have lost. */
void ids_mend_of(const struct channel *channel);

/* Marks the id as listening. On success the id owns @membership. */
int ids_listen(struct tracked_id *id, const struct membership *membership);
/*
 * Moves an id to @channel. Both channels must be intact, and @channel must be wrapped if the id
 * listens.
 */
void ids_move(struct tracked_id *id, struct channel *channel);
bool ids_any_listens(void);

/* Notes that rdma_create_ep() has made @endpoint with its device's default PD. */
void ids_note_endpoint(struct rdma_cm_id *endpoint);
/*
 * Call this before delivering a request. It drops the endpoint's PD if that is for another device.
 */
void ids_follow_device(struct tracked_id *id, int32_t ibdev_index);

/*
 * Call this before reading the id's membership, and ids_end_reading() afterwards. The channel must
 * be intact. If a join is due, this makes it and returns true.
 */
bool ids_start_reading(struct tracked_id *id);
/* If no descriptor is free, closes the spare one, which ids_end_reading() opens again. */
void ids_make_room(struct tracked_id *id);
void ids_end_reading(struct tracked_id *id);

#endif
