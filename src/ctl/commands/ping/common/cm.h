/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * rdma_cm's steps towards a peer, by our own deadlines: its own take over a minute. Several
 * attempts can be under way, and a late answer to an earlier one counts.
 */
#ifndef CTL_COMMANDS_PING_COMMON_CM_H
#define CTL_COMMANDS_PING_COMMON_CM_H

#include "ctl/commands/ping/common/message.h"
#include "ctl/commands/ping/common/path.h"
#include "kernel/ucma.h"
#include "util/clock.h"

#define CM_MOST_ATTEMPTS 16
/* The least time between two queries to InfiniBand's subnet administrator. */
#define CM_PATH_QUERY_GAP (10 * MILLISECOND)

enum cm_goal {
	CM_GOAL_ADDRESS, /* the next hop's MAC is known */
	CM_GOAL_ROUTE,
	CM_GOAL_ANSWER, /* with UCMA_DATAGRAM: the peer has answered, with a yes or a no */
};

enum cm_result {
	CM_WAITING,
	CM_REACHED,
	CM_NO_ADDRESS,
	CM_NO_ROOM, /* in the neighbour table */
	CM_NO_PATH_RECORD,
	CM_NOT_SENT, /* the egress queue is stuck, or the path's evidence says why */
	CM_BROKEN,   /* the path's why has the details */
};

struct cm_client {
	/* From the caller. */
	struct ping_path *path;
	enum ucma_service service;
	enum cm_goal goal;
	uint16_t port;
	struct ucma_params question;
	/* From the functions below. */
	int channel;
	int witness; /* a UDP socket to RoCE's port, or -1 */
	struct {
		uint32_t id;
		int64_t asked_at;
	} attempts[CM_MOST_ATTEMPTS];
	size_t attempt_count;
	int64_t deadline;	 /* of the last attempt */
	struct ucma_event event; /* the one that reached the goal */
	int64_t rtt;
	bool has_asked;
};

/* Close the client even if this fails. That destroys its ids. */
enum cm_result cm_open(struct cm_client *client);
void cm_close(struct cm_client *client);

/*
 * Starts one more attempt, whose address and route must resolve by @deadline. On InfiniBand, only a
 * path's first attempt asks for its path record, and no other starts until that has come.
 */
enum cm_result cm_attempt(struct cm_client *client, int64_t deadline);
/* Takes the attempts as far as they get by @deadline. */
enum cm_result cm_wait(struct cm_client *client, int64_t deadline);

/* Any next event of the channel; false at @deadline. */
bool cm_next_event(int channel, int64_t deadline, struct ucma_event *event);

/* Parameters with @message as their private data. */
struct ucma_params cm_params_of(const struct message *message);

#endif
