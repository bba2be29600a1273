/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/common/pace.h"

#include <sys/param.h>

#include "kernel/qdiscs.h"

/*
 * A queue's limit can be in bytes or in packets, so its load counts both. A short queue has at most
 * three small packets, and no full one of 4 KiB.
 */
#define LOAD_OF_A_PACKET 1024
#define SHORT_LOAD 4096
#define FIRST_LOOK (100 * MICROSECOND)
#define LONGEST_LOOK_INTERVAL (20 * MILLISECOND)

/* The egress queues of one port's netdev, and of the netdevs above and below it that paths use. */
struct egress {
	struct turn turn;
	struct egress *next;
	const char *netdev;
	struct qdisc_stack stack;
	struct nl_sock *socket;
	int64_t patience;
	int64_t load;	    /* at the last look */
	int64_t sent;	    /* the load that had left by then */
	int64_t held_since; /* since when it has held packets and sent none, by clock_now() */
	bool is_stuck;	    /* this lasts for the rest of the run */
};

static _Thread_local int64_t time_stopped;
static struct egress *egresses;

int64_t pace_now(void)
{
	return clock_now() - time_stopped;
}

int64_t pace_until(int64_t deadline)
{
	return clock_until(deadline + time_stopped);
}

void pace_pause(int64_t length)
{
	const int64_t start = clock_now();
	const struct timespec pause = clock_timespec(length);

	nanosleep(&pause, NULL);
	time_stopped += clock_now() - start;
}

void turn_begin(struct turn *turn)
{
	const int64_t start = clock_now();

	pthread_mutex_lock(&turn->lock);
	time_stopped += clock_now() - start;
	while (clock_now() < turn->next)
		pace_pause(clock_until(turn->next));
}

void turn_end(struct turn *turn, int64_t gap)
{
	turn->next = clock_now() + gap;
	pthread_mutex_unlock(&turn->lock);
}

static struct egress *egress_of(const char *netdev, int64_t patience)
{
	struct egress *egress = egresses;

	while (egress && strcmp(egress->netdev, netdev) != 0)
		egress = egress->next;
	if (egress)
		return egress;
	egress = malloc(sizeof(*egress));
	if (!egress)
		return NULL;
	*egress = (struct egress){ .turn.lock = PTHREAD_MUTEX_INITIALIZER,
				   .next = egresses,
				   .netdev = netdev,
				   .patience = patience };
	egresses = egress;
	return egress;
}

int pace_open(ping_path_list *paths, int64_t patience)
{
	ARRAY_FOR_EACH(path, *paths) {
		if (path->why.reason[0] || path->rail.hop.local)
			continue;
		path->egress = egress_of(path_port_netdev(path), patience);
		if (!path->egress)
			return -ENOMEM;
		qdiscs_add_netdev(&path->egress->stack, path->rail.answer.netdev);
	}
	return 0;
}

void pace_close(void)
{
	while (egresses) {
		struct egress *egress = egresses;

		egresses = egress->next;
		netlink_close(&egress->socket);
		free(egress);
	}
}

/* A queue that cannot be read is taken as empty. */
static void look_at(struct egress *egress)
{
	struct qdisc_counts counts;

	if (qdiscs_count(&egress->socket, &egress->stack, &counts)) {
		egress->load = 0;
		return;
	}

	const int64_t sent = counts.sent_bytes + counts.sent_packets * LOAD_OF_A_PACKET;

	if (!egress->load || sent != egress->sent)
		egress->held_since = clock_now();
	egress->load = counts.queued_bytes + counts.queued_packets * LOAD_OF_A_PACKET;
	egress->sent = sent;
	egress->is_stuck = egress->load && clock_now() - egress->held_since >= egress->patience;
}

/*
 * Waits until at most @mark is left of what is queued now. What other programs add meanwhile does
 * not count, since they may never let the queue get short. Returns false if the queue is stuck.
 */
static bool wait_for_load(struct egress *egress, int64_t mark)
{
	if (egress->is_stuck)
		return false;
	look_at(egress);

	const int64_t start = clock_now(), sent = egress->sent, excess = egress->load - mark;

	/* The count of what was sent can also fall, if it wraps or the qdisc is replaced. */
	while (!egress->is_stuck && egress->load > mark && egress->sent >= sent &&
	       egress->sent - sent < excess) {
		const int64_t pause = FIRST_LOOK + (clock_now() - start) / 4;

		pace_pause(MIN(pause, LONGEST_LOOK_INTERVAL));
		look_at(egress);
	}
	return !egress->is_stuck;
}

/* The thread's clock stands still during the looks too. */
static bool wait_for_queue(struct egress *egress, int64_t mark)
{
	const int64_t before = pace_now();
	const bool is_moving = wait_for_load(egress, mark);

	time_stopped = clock_now() - before;
	return is_moving;
}

bool pace_begin_send(const struct ping_path *path)
{
	if (!path->egress)
		return true;
	turn_begin(&path->egress->turn);
	return wait_for_queue(path->egress, SHORT_LOAD);
}

void pace_end_send(const struct ping_path *path)
{
	if (path->egress)
		turn_end(&path->egress->turn, 0);
}

bool pace_drain(const struct ping_path *path)
{
	return !path->egress || wait_for_queue(path->egress, path->egress->load);
}

bool pace_is_stuck(const struct ping_path *path)
{
	const bool is_moving =
		pace_begin_send(path) && (!path->egress || wait_for_queue(path->egress, 0));

	pace_end_send(path);
	return !is_moving;
}
