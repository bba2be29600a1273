/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Takes rdma_cm through its steps towards a peer. It keeps our own deadlines, because rdma_cm's
 * time-outs take over a minute. Several attempts can be under way at once, and a late answer to an
 * earlier attempt counts.
 */
#ifndef PROBE_CM_H
#define PROBE_CM_H

#include "kernel/ucma.h"
#include "probe/message.h"
#include "probe/path.h"
#include "util/clock.h"

#define CM_MOST_ATTEMPTS 16
/* The least time between two queries to InfiniBand's subnet administrator. */
#define CM_PATH_QUERY_GAP (10 * MILLISECOND)

enum cm_goal {
	CM_GOAL_ADDRESS, /* the next hop's MAC is known */
	CM_GOAL_ROUTE,
	CM_GOAL_ANSWER, /* the peer has accepted or refused a UCMA_DATAGRAM request */
};

enum cm_result {
	CM_WAITING,
	CM_REACHED,
	CM_NO_ADDRESS,
	CM_NO_ROOM, /* the neighbour table is full */
	CM_NO_PATH_RECORD,
	CM_NOT_SENT, /* the egress queue is stuck, or the path's evidence says why */
	CM_BROKEN,   /* the path's why has the details */
};

struct cm_client {
	/* The caller sets these. */
	struct ping_path *path;
	enum ucma_service service;
	enum cm_goal goal;
	uint16_t port;
	struct ucma_params question;
	/* The functions below set these. */
	int channel;
	int witness; /* a UDP socket that shows the errors that RoCE hides, or -1 */
	struct {
		uint32_t id;
		int64_t asked_at;
	} attempts[CM_MOST_ATTEMPTS];
	size_t attempt_count;
	int64_t deadline;	 /* of the last attempt */
	struct ucma_event event; /* the event that reached the goal */
	int64_t rtt;
	int64_t first_asked_at;
	bool has_asked;
};

/* Opens a channel to rdma_cm. Call cm_close(), which destroys the ids, even if this fails. */
enum cm_result cm_open(struct cm_client *client);
void cm_close(struct cm_client *client);

/*
 * Starts one more attempt, whose address and route must resolve by @deadline. On InfiniBand, only a
 * path's first attempt asks for the path record, and no other attempt starts until it has come.
 */
enum cm_result cm_attempt(struct cm_client *client, int64_t deadline);
/* Advances the attempts until one reaches the goal or fails. Returns CM_WAITING at @deadline. */
enum cm_result cm_wait(struct cm_client *client, int64_t deadline);

/* Waits for the channel's next event. Returns false at @deadline. */
bool cm_next_event(int channel, int64_t deadline, struct ucma_event *event);

/* Returns connection parameters that carry @message as their private data. */
struct ucma_params cm_params_of(const struct message *message);

#endif
