/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps each thread's clock, and paces probes by this host's egress queues. A probe waits until
 * each queue on its way is short, or no longer than it was before the previous probe. Probes
 * therefore never pile up, yet they do not wait for the packets of other programs.
 */
#include "probe/pace.h"

#include <sys/param.h>

#include "kernel/qdiscs.h"

/*
 * A queue's limit can be in bytes or in packets, so its "load" counts both. A queue is short if it
 * holds at most three small packets, and no full one of 4 KiB.
 */
#define LOAD_OF_A_PACKET 1024
#define SHORT_LOAD 4096
/*
 * Other traffic can keep a queue from ever shrinking. So the wait for a queue that is moving ends
 * once it has sent AMPLE_LOAD, or after LONGEST_WAIT.
 */
#define AMPLE_LOAD 65536
#define LONGEST_WAIT (250 * MILLISECOND)
#define FIRST_LOOK (100 * MICROSECOND)
#define LONGEST_LOOK_INTERVAL (20 * MILLISECOND)
/*
 * A soft-RoCE peer breaks if its replies overflow its own queue, which this host cannot see. So
 * soft-RoCE probes are limited to 8 Mbit/s.
 */
#define SOFT_ROCE_BYTE_TIME MICROSECOND
#define SOFT_ROCE_LEAST_SIZE 1000

struct queue_state {
	int64_t load;
	uint64_t sent; /* the total load that has left the queue */
	uint32_t drops;
};

/* The root qdisc of one netdev. */
struct queue {
	struct queue_state now;
	struct queue_state mark; /* before the previous probe */
	/*
	 * The least load seen in this run, or 0 after a drop. Only load above this can be our
	 * probes. Old packets on a bond's paused backup member therefore do not make its queue
	 * count as stuck.
	 */
	int64_t least_load;
	int64_t held_since; /* when it last sent or had its least load, by clock_now() */
};

/* The queues that a packet passes on its way from the netdev with the address down to the port. */
struct egress {
	struct egress *next;
	const struct ping_path *path; /* the first path that uses these queues */
	struct turn *turn;	      /* shared by every egress of the same port */
	struct turn own_turn;
	struct qdisc_stack stack;
	struct queue queues[QDISCS_MOST_NETDEVS];
	struct nl_sock *socket;
	int64_t patience;
	const char *stuck_netdev; /* once set, it stays set for the rest of the run */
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

bool pace_poll(int fd, short events, int64_t deadline)
{
	const struct timespec left = clock_timespec(pace_until(deadline));

	return ppoll(&(struct pollfd){ .fd = fd, .events = events }, 1, &left, NULL) > 0;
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

/* Reads the queues again, and notes one that is stuck. An unreadable queue counts as empty. */
static void look_at(struct egress *egress)
{
	qdiscs_count(&egress->socket, &egress->stack);
	for (size_t i = 0; i < egress->stack.count; i++) {
		const struct qdisc_counts *counts = &egress->stack.netdevs[i].counts;
		const struct queue_state reading = {
			.load = counts->queued_bytes + counts->queued_packets * LOAD_OF_A_PACKET,
			.sent = counts->sent_bytes + counts->sent_packets * LOAD_OF_A_PACKET,
			.drops = counts->drops,
		};
		struct queue *queue = &egress->queues[i];

		if (queue->now.load <= queue->least_load || reading.sent != queue->now.sent)
			queue->held_since = clock_now();
		queue->least_load = reading.drops == queue->now.drops
					    ? MIN(queue->least_load, reading.load)
					    : 0;
		queue->now = reading;
		if (reading.load > queue->least_load &&
		    clock_now() - queue->held_since >= egress->patience)
			egress->stuck_netdev = egress->stack.netdevs[i].name;
	}
}

static void set_marks(struct egress *egress)
{
	for (size_t i = 0; i < egress->stack.count; i++)
		egress->queues[i].mark = egress->queues[i].now;
}

/* Finds or creates the egress of a path. Returns NULL if memory ran out. */
static struct egress *egress_of(const struct ping_path *path, int64_t patience)
{
	struct turn *turn = NULL;

	for (struct egress *other = egresses; other; other = other->next) {
		if (strcmp(path_port_netdev(other->path), path_port_netdev(path)) != 0)
			continue;
		if (strcmp(other->path->rail.answer.netdev, path->rail.answer.netdev) == 0)
			return other;
		turn = other->turn;
	}

	struct egress *egress = malloc(sizeof(*egress));

	if (!egress)
		return NULL;
	*egress = (struct egress){ .next = egresses,
				   .path = path,
				   .turn = turn ? turn : &egress->own_turn,
				   .own_turn.lock = PTHREAD_MUTEX_INITIALIZER,
				   .patience = patience };
	qdiscs_add_netdev(&egress->stack, path->rail.answer.netdev);
	look_at(egress);
	set_marks(egress);
	for (size_t i = 0; i < egress->stack.count; i++)
		egress->queues[i].least_load = egress->queues[i].now.load;
	egresses = egress;
	return egress;
}

int pace_open(ping_path_list *paths, int64_t patience)
{
	ARRAY_FOR_EACH(path, *paths) {
		if (path->why.reason[0] || path->rail.hop.local)
			continue;
		path->egress = egress_of(path, patience);
		if (!path->egress)
			return -ENOMEM;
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

/* Returns true if the caller should keep waiting for @queue. */
typedef bool queue_test(const struct queue *queue, int64_t waited);

static bool has_grown(const struct queue *queue, int64_t waited)
{
	const uint64_t sent = queue->now.sent - queue->mark.sent;

	return queue->now.load > queue->mark.load &&
	       (!sent || (sent < AMPLE_LOAD && waited < LONGEST_WAIT));
}

static bool has_grown_long(const struct queue *queue, int64_t waited)
{
	return queue->now.load > SHORT_LOAD && has_grown(queue, waited);
}

/* True if the queue may hold our probes, and has sent nothing since the wait began. */
static bool may_be_stuck(const struct queue *queue, int64_t waited)
{
	return queue->now.load > queue->least_load && clock_now() - queue->held_since >= waited;
}

static bool any_queue(const struct egress *egress, queue_test *test, int64_t waited)
{
	for (size_t i = 0; i < egress->stack.count; i++)
		if (test(&egress->queues[i], waited))
			return true;
	return false;
}

/*
 * Waits while @test holds for any queue. Returns false if a queue is stuck. The thread's clock
 * stands still throughout, even while the queues are being read.
 */
static bool wait_while(struct egress *egress, queue_test *test)
{
	if (egress->stuck_netdev)
		return false;

	const int64_t before = pace_now();

	look_at(egress);
	for (int64_t start = clock_now(), waited = 0;
	     !egress->stuck_netdev && any_queue(egress, test, waited);
	     waited = clock_now() - start) {
		pace_pause(MIN(FIRST_LOOK + waited / 4, LONGEST_LOOK_INTERVAL));
		look_at(egress);
	}
	time_stopped = clock_now() - before;
	return !egress->stuck_netdev;
}

static bool wait_to_send(struct egress *egress, queue_test *test)
{
	const bool may_send = wait_while(egress, test);

	set_marks(egress);
	return may_send;
}

bool pace_begin_send(const struct ping_path *path)
{
	if (!path->egress)
		return true;
	turn_begin(path->egress->turn);
	return wait_to_send(path->egress, has_grown_long);
}

void pace_end_send(const struct ping_path *path, int32_t size)
{
	const int64_t gap = MAX(size, SOFT_ROCE_LEAST_SIZE) * SOFT_ROCE_BYTE_TIME;

	if (path->egress)
		turn_end(path->egress->turn, path->seen.is_soft_roce ? gap : 0);
}

bool pace_drain(const struct ping_path *path)
{
	return !path->egress || wait_to_send(path->egress, has_grown);
}

const char *pace_stuck_netdev(const struct ping_path *path)
{
	struct egress *egress = path->egress;

	if (!egress)
		return NULL;
	turn_begin(egress->turn);
	wait_while(egress, may_be_stuck);

	const char *netdev = egress->stuck_netdev;

	turn_end(egress->turn, 0);
	return netdev;
}
