/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The program's ids that listen on a shared port, or may come to. In the kernel such an id is bound
 * to some other port, and never listens.
 *
 * All but ids_any_listens() need the lock. Failures are negative errno values.
 */
#ifndef PRELOAD_IDS_H
#define PRELOAD_IDS_H

#include <sys/queue.h>

#include "preload/channel.h"
#include "preload/joining.h"

struct rdma_cm_id;

struct tracked_id {
	uint32_t handle; /* the kernel's, which is unique across channels */
	uint64_t uid;	 /* librdmacm's */
	struct channel *channel;
	uint8_t tos;		/* RDMA_OPTION_ID_TOS, or 0 */
	int32_t ack_timeout;	/* RDMA_OPTION_ID_ACK_TIMEOUT, or -1 if it was not set */
	int32_t one_family;	/* RDMA_OPTION_ID_AFONLY, or -1 if it was not set */
	struct binding binding; /* its port is 0 until it is bound to a shared one */
	uint16_t unshared_port; /* that it was left to bind for want of an rdma-listend, or 0 */
	struct rdma_cm_id
		*endpoint; /* if its requests get queue pairs in its device's default PD */
	bool listens;
	/* The rest is for one that listens. A descriptor is negative if none was free. */
	int timer; /* for membership.join_at */
	int64_t timer_due;
	int spare; /* keeps room for a carrier */
	struct membership membership;
	uint32_t delivered; /* requests, which librdmacm wants counted among the id's events */
	TAILQ_ENTRY(tracked_id) link;
};

TAILQ_HEAD(tracked_id_list, tracked_id);

extern struct tracked_id_list ids_listening;

int ids_add(uint32_t handle, uint64_t uid, struct channel *channel);
/* @channel may be NULL. */
struct tracked_id *ids_find(const struct channel *channel, uint32_t handle);
/* One that listens leaves its port. */
void ids_remove(struct tracked_id *id);
void ids_remove_of(const struct channel *channel);
/* In a new child, where the listens stay the parent's. */
void ids_reset(void);
/* Closes @fd, which one of the listens of an intact channel has. */
void ids_give_up(const struct channel *channel, int fd);
/* Makes again what the listens of an intact channel have lost of their descriptors. */
void ids_mend_of(const struct channel *channel);

/* Takes over @membership if it succeeds. */
int ids_listen(struct tracked_id *id, const struct membership *membership);
/* Both channels must be intact. If it listens, @channel must be wrapped. */
void ids_move(struct tracked_id *id, struct channel *channel);
bool ids_any_listens(void);

void ids_note_endpoint(struct rdma_cm_id *endpoint);
/* Before a request on this device is delivered. */
void ids_follow_device(struct tracked_id *id, int32_t ibdev_index);

/*
 * Around any reading of the membership, for which the channel must be intact. The first joins if
 * that is due, and returns whether.
 */
bool ids_start_reading(struct tracked_id *id);
/* Frees a descriptor until the reading ends. */
void ids_make_room(struct tracked_id *id);
void ids_end_reading(struct tracked_id *id);

#endif
