/* SPDX-License-Identifier: BSD-2-Clause */
/* A UD queue pair that has joined a group through librdmacm. */
#ifndef CTL_COMMANDS_MCAST_UD_H
#define CTL_COMMANDS_MCAST_UD_H

#include <rdma/rdma_cma.h>
#include <rdmamap.h>
#include <stdbool.h>

#include "util/address.h"
#include "util/error.h"

#define MCAST_MAX_SIZE 4096
#define MCAST_SEND_DEPTH 64
/* A format, for the group and the device. */
#define MCAST_NO_IPV6                                                                 \
	"The kernel cannot join %s on %s: rdma_cm has no IPv6 multicast on RoCE v2. " \
	"Use an IPv4 group."

struct mcast_ud {
	/* Set these, leave the rest zero, and call mcast_ud_open(). */
	const struct rdmamap_answer *answer;
	struct ip_address group;
	bool sends;
	uint32_t size; /* of the largest message */
	int stop_fd;   /* a wait ends with -EINTR once this is readable */
	struct error *error;

	uint32_t depth;
	uint8_t *slots;
	struct rdma_event_channel *events;
	struct rdma_cm_id *id;
	struct ibv_comp_channel *completions;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct ibv_ah *ah;
	struct rdma_ud_param joined;
	uint32_t polls;
	bool armed;
};

/* Close it after a failure too. A receiver has all its slots posted. */
int mcast_ud_open(struct mcast_ud *ud);
void mcast_ud_close(struct mcast_ud *ud);

/* The message in @slot, which for a sender is below MCAST_SEND_DEPTH. */
uint8_t *mcast_ud_message(const struct mcast_ud *ud, uint32_t slot);
/* Sends ud->size bytes from @slot, or receives into it. */
int mcast_ud_post(struct mcast_ud *ud, uint32_t slot);

struct mcast_completion {
	uint32_t slot;
	uint32_t length; /* of a received message */
};

/* Returns 1 with the next completion, or 0 once clock_now() has passed @deadline. */
int mcast_ud_next(struct mcast_ud *ud, int64_t deadline, struct mcast_completion *completion);

#endif
