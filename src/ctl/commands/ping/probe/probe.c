/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/probe/probe.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "ctl/commands/ping/common/pace.h"
#include "ctl/commands/ping/common/queue_pair.h"
#include "ctl/commands/ping/probe/data.h"
#include "ctl/commands/ping/probe/mtu.h"
#include "ctl/commands/ping/probe/neighbour.h"
#include "ctl/commands/ping/probe/rdma.h"
#include "ctl/commands/ping/probe/room.h"
#include "ctl/common/status.h"
#include "snapshot/reason.h"
#include "util/fd.h"

#define STACK_SIZE (256 << 10)
#define DESCRIPTORS_OF_A_PROBE 6
#define SPARE_DESCRIPTORS 32
#define MOST_DATA_TESTS 16
/* Soft-RoCE and iWARP can send their data through this host's egress queue. */
#define MOST_QUEUED_DATA_TESTS 2
/* A short time-out must not make a slow egress queue count as stuck. */
#define LEAST_QUEUE_PATIENCE SECOND
#define PROGRESS_MILLISECONDS 200
#define LOG_INTERVAL (10 * SECOND)
#define WAIT_NOTE "; waiting for room in the neighbour table"

struct pool {
	ping_path_list *paths;
	const struct ping_settings *settings;
	size_t *order; /* the positions of the paths, as they are started */
	atomic_size_t next;
	atomic_size_t done;
	sem_t data_tests;
	atomic_bool has_lost_data; /* on a path that lost large packets too */
	int finished;		   /* an eventfd, written after the last path */
	size_t thread_count;
	pthread_t threads[];
};

/*
 * A path that has lost large packets has failed already, unless its data passes. Once the data of
 * one such path is lost too, the others do not wait long for that chance.
 */
static bool take_turn(struct pool *pool, const struct ping_path *path)
{
	do {
		const struct timespec limit =
			clock_timespec(clock_read(CLOCK_REALTIME) + pool->settings->timeout / 4);

		if (sem_timedwait(&pool->data_tests, &limit) == 0)
			return true;
	} while (!path->seen.sizes.full_is_lost || !pool->has_lost_data);
	return false;
}

static void test_data(struct pool *pool, struct ping_path *path, int64_t deadline)
{
	const int64_t least = pool->settings->timeout / 2;
	const int64_t budget =
		path->seen.sizes.full_is_lost ? least : MAX(pace_until(deadline), least);

	path->seen.data = DATA_BUSY;
	if (!take_turn(pool, path))
		return;
	data_probe(path, (uint16_t)pool->settings->port, budget);
	if (path->seen.sizes.full_is_lost && path->seen.data == DATA_LOST)
		pool->has_lost_data = true;
	sem_post(&pool->data_tests);
}

/* The steps share one time-out, but a slow one leaves each of the others a part of it. */
static void probe_path(struct pool *pool, struct ping_path *path)
{
	const int64_t timeout = pool->settings->timeout;
	const int64_t deadline = pace_now() + timeout;

	if (path->why.reason[0] || !neighbour_probe(path, deadline))
		return;
	if (!path->rail.hop.local)
		mtu_probe(path, MAX(pace_until(deadline) / 2, timeout / 4));
	if (rdma_probe(path, pool->settings, MAX(deadline, pace_now() + timeout / 4)))
		test_data(pool, path, deadline);
	else if (!path->seen.received && !path->seen.cannot_probe && !path->rail.hop.local)
		neighbour_check_again(path);
}

static bool has_met_silence(const struct ping_evidence *seen)
{
	if (seen->cannot_probe || seen->refusal.kind)
		return false;
	return seen->next_hop == NEXT_HOP_SILENT || seen->received < seen->sent ||
	       seen->data == DATA_NO_GREETING || seen->data == DATA_LOST;
}

/* Silence says nothing of the peer if the probes may never have left this host. */
static void check_egress(struct ping_path *path)
{
	const char *stuck = has_met_silence(&path->seen) ? pace_stuck_netdev(path) : NULL;

	if (!stuck)
		return;
	path->seen.next_hop = NEXT_HOP_RESOLVED;
	path->seen.cannot_probe = true;
	why_set(&path->why, REASON_NONE,
		"The egress queue of %s is stuck: it holds packets and sends none. Check for a "
		"rate limit (tc -s qdisc show), and for pause frames from the switch (ethtool -S).",
		stuck);
}

static void *work(void *context)
{
	struct pool *pool = context;

	for (size_t i; (i = pool->next++) < pool->paths->count;) {
		struct ping_path *path = &pool->paths->items[pool->order[i]];

		probe_path(pool, path);
		check_egress(path);
		path->done = true;
		if (++pool->done == pool->paths->count)
			eventfd_write(pool->finished, 1);
	}
	return NULL;
}

/*
 * A probe takes an entry in the peer's neighbour table too. If every host of a cluster began with
 * the same peers, their tables would overflow. Returns NULL if memory ran out.
 */
static size_t *random_order(size_t count)
{
	size_t *order = calloc(count, sizeof(*order));

	srandom((uint32_t)clock_now());
	for (size_t i = 0; order && i < count; i++) {
		const size_t other = (size_t)random() % (i + 1);

		order[i] = order[other];
		order[other] = i;
	}
	return order;
}

static size_t threads_for(const ping_path_list *paths, const struct ping_settings *settings)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);

	const size_t room =
		(files.rlim_cur - MIN(files.rlim_cur, SPARE_DESCRIPTORS)) / DESCRIPTORS_OF_A_PROBE;

	return MAX(MIN(MIN(paths->count, (size_t)settings->parallel), room), 1);
}

static size_t data_tests_for(const ping_path_list *paths)
{
	ARRAY_FOR_EACH(path, *paths)
		if (path->seen.is_soft_roce || path_is_iwarp(path))
			return queue_pair_allowance(MOST_QUEUED_DATA_TESTS);
	return queue_pair_allowance(MOST_DATA_TESTS);
}

/* Under a limit on processes, fewer will do. */
static int start_threads(struct pool *pool, size_t wanted)
{
	pthread_attr_t attributes;
	int code = 0;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	while (!code && pool->thread_count < wanted) {
		code = pthread_create(&pool->threads[pool->thread_count], &attributes, work, pool);
		pool->thread_count += !code;
	}
	pthread_attr_destroy(&attributes);
	return pool->thread_count ? 0 : -code;
}

/* A terminal gets one line that changes. A log gets a line now and then, if the run is long. */
static int wait_for_threads(struct pool *pool, int stop_fd)
{
	struct pollfd fds[] = { { .fd = pool->finished, .events = POLLIN },
				{ .fd = stop_fd, .events = POLLIN } };
	const bool on_terminal = isatty(STDERR_FILENO);
	const int64_t long_from = clock_now() + LOG_INTERVAL;
	int64_t next_note = 0;
	int width = 0;

	while (poll(fds, ARRAY_SIZE(fds), PROGRESS_MILLISECONDS) <= 0) {
		const bool is_held_up = room_is_awaited();
		char line[128];
		const int length = snprintf(line, sizeof(line), "Probed %zu of %zu paths%s",
					    (size_t)pool->done, pool->paths->count,
					    is_held_up ? WAIT_NOTE : "");

		if (on_terminal) {
			width = MAX(width, length);
			fprintf(stderr, "\r%-*s", width, line);
		} else if ((is_held_up || clock_now() >= long_from) && clock_now() >= next_note) {
			complain("%s.", line);
			next_note = clock_now() + LOG_INTERVAL;
		}
	}
	if (width > 0)
		fprintf(stderr, "\r%*s\r", width + (int)strlen("^C"), "");
	if (!fds[0].revents)
		return -EINTR;
	for (size_t i = 0; i < pool->thread_count; i++)
		pthread_join(pool->threads[i], NULL);
	return 0;
}

int probe_paths(ping_path_list *paths, const struct ping_settings *settings, int stop_fd)
{
	if (!paths->count)
		return 0;

	const size_t wanted = threads_for(paths, settings);
	struct pool *pool = calloc(1, sizeof(*pool) + wanted * sizeof(*pool->threads));
	size_t *order = random_order(paths->count);

	if (!pool || !order) {
		free(pool);
		free(order);
		return -ENOMEM;
	}
	pool->order = order;
	pool->paths = paths;
	pool->settings = settings;
	sem_init(&pool->data_tests, 0, (unsigned int)data_tests_for(paths));
	pool->finished = eventfd(0, EFD_CLOEXEC);

	int err = pool->finished < 0
			  ? negative_errno()
			  : pace_open(paths, MAX(settings->timeout, LEAST_QUEUE_PATIENCE));

	if (!err)
		err = start_threads(pool, wanted);
	if (!err)
		err = wait_for_threads(pool, stop_fd);
	if (err == -EINTR)
		return err;
	pace_close();
	fd_close(pool->finished);
	sem_destroy(&pool->data_tests);
	free(order);
	free(pool);
	return err;
}
