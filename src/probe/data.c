/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The data step, which writes a pattern into the buffer of ping --serve by RDMA, reads it back and
 * compares it. On RoCE v2 it first moves a full packet each way on many queue pairs, which have
 * different flow labels. One connection has only a few queue pairs, so that can take several.
 */
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/verbs.h"
#include "probe/cm.h"
#include "probe/pace.h"
#include "probe/queue_pair.h"
#include "probe/sockets.h"
#include "probe/steps.h"
#include "snapshot/reason.h"

#define RETRIES 7
/* A queue pair's time-out is this many nanoseconds, times a power of two. */
#define ACK_TIMEOUT_UNIT 4096
#define MOST_ACK_TIMEOUT 31
#define NUDGES 6
#define FIRST_NUDGE (20 * MILLISECOND)
#define BUSY_PAUSE (50 * MILLISECOND)
/* The largest payload of a packet. Soft-RoCE queues a whole message at once, so it gets no more. */
#define FULL_PIECE 4096
/* A brief wait is this part of the budget. The next flow starts after it, at the latest. */
#define PATIENCE_SHARE 64
/* The alarm repeats, in case its first signal comes just before the system call starts. */
#define ALARM_REPEAT (10 * MILLISECOND)

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

struct data_test {
	struct ping_path *path;
	const struct ping_settings *settings;
	struct cm_client client;
	struct queue_pair pair;
	struct queue_pair_path ours;
	struct message grant;
	int64_t budget; /* for each wait, so that a slow host never looks like a broken path */
};

/* One piece that is under way on several queue pairs at once. */
struct piece {
	enum ibv_wr_opcode opcode;
	uint32_t offset;
	uint32_t length;
	size_t posted;
	size_t completed; /* with or without success */
	size_t arrived;
	enum ibv_wc_status failure;
};

/*
 * Records why the test ended, and has the value @outcome: return end_with(test, DATA_LOST, "...");
 */
#define end_with(test, outcome, ...) why_fail(&(test)->path->why, outcome, REASON_NONE, __VA_ARGS__)

/* Chooses a time-out with which the card gives up before we do, so that its error counters rise. */
static int32_t ack_timeout_within(int64_t budget)
{
	int32_t power = 1;

	while (power < MOST_ACK_TIMEOUT &&
	       ((int64_t)ACK_TIMEOUT_UNIT << (power + 1)) * (RETRIES + 1) < budget * 3 / 4)
		power++;
	return power;
}

static enum ping_data ready(struct data_test *test, enum ibv_qp_state last)
{
	struct error error;

	if (queue_pair_ready(&test->pair, test->client.channel, test->client.attempts[0].id, last,
			     &test->ours, &error))
		return end_with(test, DATA_CANNOT_PROBE, "%s.", error.text);
	return DATA_PASSED;
}

static enum ping_data resolve(struct data_test *test)
{
	const int64_t deadline = pace_now() + test->budget;
	enum cm_result result = cm_open(&test->client);

	if (result == CM_WAITING)
		result = cm_attempt(&test->client, deadline);
	if (result == CM_WAITING)
		result = cm_wait(&test->client, deadline);
	if (result == CM_BROKEN)
		return DATA_CANNOT_PROBE;
	if (result == CM_WAITING)
		return DATA_BUSY;
	if (result != CM_REACHED)
		return end_with(test, DATA_LOST, "The peer's address no longer resolves.");
	return ready(test, IBV_QPS_INIT);
}

static void do_nothing(int number)
{
	(void)number;
}

/*
 * Makes the calling thread's system calls fail with EINTR after @length. siw's connect has no
 * time-out that we can set, so it needs this. Stop the alarm with timer_delete().
 */
static int alarm_start(timer_t *alarm, int64_t length)
{
	const struct sigaction action = { .sa_handler = do_nothing };
	/* A length of 0 would turn the timer off. */
	const struct itimerspec when = { clock_timespec(ALARM_REPEAT), clock_timespec(length + 1) };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM };

	event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
	if (sigaction(SIGALRM, &action, NULL) || timer_create(CLOCK_MONOTONIC, &event, alarm))
		return negative_errno();
	timer_settime(*alarm, 0, &when, NULL);
	return 0;
}

static enum ping_data send_request(struct data_test *test)
{
	const struct rdmamap_answer *rail = &test->path->rail.answer;
	struct ucma_params params = cm_params_of(&(struct message){
		.kind = MESSAGE_REQUEST,
		.gid_type = MAX(rail->gid_type, 0),
		.path_mtu = test->ours.path_mtu,
		.flow_label = test->ours.flow_label,
		.siblings = queue_pair_siblings(&test->pair),
	});
	timer_t alarm = { 0 };
	int err = alarm_start(&alarm, test->budget);

	if (err)
		return end_with(test, DATA_CANNOT_PROBE, "Cannot set a timer: %s.", strerror(-err));
	params.qp_num = test->pair.qp->qp_num;
	params.initiator_depth = params.responder_resources = 1;
	params.retry_count = RETRIES;
	err = ucma_connect(test->client.channel, test->client.attempts[0].id, &params);
	timer_delete(alarm);
	/* rdma_cm picks siw's source port without asking TCP, so it may be taken. Try again. */
	if (err == -EADDRINUSE || err == -EADDRNOTAVAIL)
		return DATA_BUSY;
	if (err)
		return end_with(test, DATA_LOST, "The connection failed: %s.",
				strerror(err == -EINTR ? ETIMEDOUT : -err));
	return DATA_PASSED;
}

/*
 * A server takes its requests in order. So the reply is lost only if the server answers a later
 * hello, and the reply has still not come. Otherwise the server is just slow.
 */
static enum ping_data await_reply(struct data_test *test, struct ucma_event *event)
{
	const int channel = test->client.channel;

	if (cm_next_event(channel, pace_now() + test->budget, event))
		return DATA_PASSED;

	const bool is_awake = rdma_greet(test->path, test->settings);

	if (cm_next_event(channel, pace_now() + test->budget / PATIENCE_SHARE, event))
		return DATA_PASSED;
	return is_awake ? end_with(test, DATA_LOST, "The connect request got no answer.")
			: DATA_BUSY;
}

static enum ping_data take_reply(struct data_test *test)
{
	struct ucma_event event;
	const enum ping_data awaited = await_reply(test, &event);

	if (awaited != DATA_PASSED)
		return awaited;
	if (!message_read(&test->grant, event.params.private_data, event.params.private_data_len))
		return end_with(test, DATA_REFUSED, "The connection failed: %s, status %d.",
				rdma_event_str(event.type), event.status);
	if (test->grant.kind == MESSAGE_BUSY)
		return DATA_BUSY;
	if (test->grant.kind == MESSAGE_FAILED && test->grant.error == -VERBS_NO_PROVIDER)
		return DATA_NO_PROVIDER;
	if (test->grant.kind != MESSAGE_GRANT)
		return end_with(test, DATA_SERVER_FAILED, "%s", strerror(test->grant.error));
	/* On iWARP, the kernel has already moved the queue pair to its final state. */
	if (event.type != RDMA_CM_EVENT_CONNECT_RESPONSE)
		return DATA_PASSED;
	test->ours.peers = test->grant.siblings;

	const enum ping_data result = ready(test, IBV_QPS_RTS);

	if (result == DATA_PASSED)
		ucma_establish(test->client.channel, event.id);
	return result;
}

/* Posts the piece on the next queue pair. Returns 0 or a positive errno. */
static int post(const struct data_test *test, struct piece *piece)
{
	const struct queue_pair *pair = &test->pair;
	struct ibv_sge part = { (uintptr_t)pair->buffer + piece->offset, piece->length,
				pair->mr->lkey };
	struct ibv_send_wr *bad,
		request = { .sg_list = &part,
			    .num_sge = 1,
			    .opcode = piece->opcode,
			    .send_flags = IBV_SEND_SIGNALED,
			    .wr.rdma = { test->grant.address + piece->offset, test->grant.rkey } };

	return abs(ibv_post_send(queue_pair_of_flow(pair, piece->posted++), &request, &bad));
}

/*
 * Data that reaches siw while it finishes an accept stays unread until more arrives. So on iWARP,
 * an empty WRITE is sent now and then during the wait.
 */
static bool wait_for_event(const struct data_test *test, int64_t deadline)
{
	const int fd = test->pair.completions->fd;
	struct ibv_send_wr *bad, empty = { .opcode = IBV_WR_RDMA_WRITE,
					   .wr.rdma = { test->grant.address, test->grant.rkey } };

	for (int32_t i = 0; path_is_iwarp(test->path) && i < NUDGES; i++) {
		if (pace_poll(fd, POLLIN, MIN(pace_now() + (FIRST_NUDGE << i), deadline)))
			return true;
		ibv_post_send(test->pair.qp, &empty, &bad);
	}
	return pace_poll(fd, POLLIN, deadline);
}

/* Counts completions until all that was posted has completed, or @deadline has passed. */
static void collect(const struct data_test *test, struct piece *piece, int64_t deadline)
{
	const struct queue_pair *pair = &test->pair;
	struct ibv_wc done;

	do {
		ibv_req_notify_cq(pair->cq, 0);
		while (piece->completed < piece->posted && ibv_poll_cq(pair->cq, 1, &done) > 0) {
			piece->completed++;
			if (done.status == IBV_WC_SUCCESS)
				piece->arrived++;
			else
				piece->failure = done.status;
		}
	} while (piece->completed < piece->posted && wait_for_event(test, deadline) &&
		 queue_pair_take_event(pair) == 0);
}

/* Moves @piece on each of the first @flows queue pairs. It passes only if all of them succeed. */
static enum ping_data move(struct data_test *test, struct piece *piece, size_t flows)
{
	const char *name = piece->opcode == IBV_WR_RDMA_READ ? "READ" : "WRITE";

	while (piece->posted < flows) {
		collect(test, piece, pace_now() + test->budget / PATIENCE_SHARE);

		const int code = post(test, piece);

		if (code)
			return end_with(test, DATA_CANNOT_PROBE, "Cannot post an RDMA %s: %s.",
					name, strerror(code));
	}
	collect(test, piece, pace_now() + test->budget);
	if (piece->failure)
		return end_with(test, DATA_LOST, "An RDMA %s of %u KiB failed: %s.", name,
				piece->length / 1024, ibv_wc_status_str(piece->failure));
	if (piece->arrived < flows)
		return end_with(test, DATA_LOST, "An RDMA %s of %u KiB did not complete.", name,
				piece->length / 1024);
	return DATA_PASSED;
}

/* Moves a full packet each way on every queue pair of the connection, and counts the flows. */
static enum ping_data test_flows(struct data_test *test)
{
	const size_t count = 1 + MIN(test->pair.sibling_count, test->ours.peers.count);
	struct ping_flows *flows = &test->path->seen.flows;
	struct piece piece = { .opcode = IBV_WR_RDMA_WRITE, .length = FULL_PIECE };
	enum ping_data result = move(test, &piece, count);

	if (result == DATA_PASSED) {
		piece = (struct piece){ .opcode = IBV_WR_RDMA_READ, .length = FULL_PIECE };
		result = move(test, &piece, count);
	}
	if (result != DATA_CANNOT_PROBE) {
		flows->arrived += (int32_t)piece.arrived;
		flows->lost += (int32_t)(count - piece.arrived);
	}
	return result;
}

static enum ping_data transfer(struct data_test *test, enum ibv_wr_opcode opcode)
{
	const uint32_t length = test->path->seen.is_soft_roce ? FULL_PIECE : SCRATCH_SIZE;
	enum ping_data result = DATA_PASSED;

	for (uint32_t offset = 0; result == DATA_PASSED && offset < SCRATCH_SIZE; offset += length)
		result = move(
			test,
			&(struct piece){ .opcode = opcode, .offset = offset, .length = length }, 1);
	return result;
}

/* The pattern has no zero byte, and differs from packet to packet. */
static uint8_t pattern_at(size_t offset)
{
	return (uint8_t)(offset % 251 + 1);
}

static enum ping_data write_and_read(struct data_test *test)
{
	uint8_t *scratch = test->pair.buffer;

	for (size_t i = 0; i < SCRATCH_SIZE; i++)
		scratch[i] = pattern_at(i);

	enum ping_data result = transfer(test, IBV_WR_RDMA_WRITE);

	if (result != DATA_PASSED)
		return result;
	memset(scratch, 0, SCRATCH_SIZE);
	result = transfer(test, IBV_WR_RDMA_READ);
	for (size_t i = 0; result == DATA_PASSED && i < SCRATCH_SIZE; i++)
		if (scratch[i] != pattern_at(i))
			return end_with(test, DATA_CORRUPT,
					"The data that was read back differs from what was "
					"written, at byte %zu.",
					i);
	return result;
}

static enum ping_data run_test(struct data_test *test)
{
	enum ping_data result = resolve(test);

	if (result == DATA_PASSED)
		result = send_request(test);
	if (result == DATA_PASSED)
		result = take_reply(test);
	if (result == DATA_PASSED) {
		const bool is_first = !test->path->seen.flows.arrived;

		if (test->ours.flow_label)
			result = test_flows(test);
		if (result == DATA_PASSED && is_first)
			result = write_and_read(test);
		ucma_disconnect(test->client.channel, test->client.attempts[0].id);
	}
	cm_close(&test->client);
	return result;
}

/* Makes one connection, which tests some of the @flows that are still wanted. */
static enum ping_data try_once(struct ping_path *path, const struct ping_settings *settings,
			       int32_t flows, int64_t budget)
{
	const size_t siblings = (size_t)MIN(MAX(flows - 1, 0), MOST_SIBLINGS);
	const struct rdmamap_answer *rail = &path->rail.answer;
	struct data_test test = {
		.path = path,
		.settings = settings,
		.client = { .path = path, .goal = CM_GOAL_ROUTE, .port = (uint16_t)settings->port },
		.ours = { .gid_index = rail->gid_index,
			  .path_mtu = path_is_iwarp(path) ? 0 : MAX(rail->path_mtu, 0),
			  .ack_timeout = ack_timeout_within(budget),
			  .flow_label =
				  flows ? (uint16_t)(path->first_label + path->seen.flows.arrived)
					: 0 },
		.budget = budget,
	};
	struct error error;
	enum ping_data result;

	if (rail->gid_index > UINT8_MAX)
		return end_with(&test, DATA_CANNOT_PROBE,
				"The GID index is %d, but a queue pair cannot use one above 255.",
				rail->gid_index);

	const int err = queue_pair_open(&test.pair, rail->ibdev_index, siblings, &error);

	if (err == VERBS_NO_PROVIDER)
		result = DATA_NO_PROVIDER;
	else if (err)
		result = end_with(&test, DATA_CANNOT_PROBE, "%s.", error.text);
	else
		result = run_test(&test);
	queue_pair_close(&test.pair);
	return result;
}

/*
 * A refusal is retried like a busy server, because on siw the TCP reset that follows a reject can
 * overtake the reject's message.
 */
static enum ping_data try_while_busy(struct ping_path *path, const struct ping_settings *settings,
				     int32_t flows, int64_t budget)
{
	const int64_t deadline = pace_now() + budget;
	const struct timespec pause = clock_timespec(BUSY_PAUSE);
	bool was_busy = false;
	enum ping_data result;

	for (;; nanosleep(&pause, NULL)) {
		result = try_once(path, settings, flows, budget);
		was_busy |= result == DATA_BUSY;
		if ((result != DATA_BUSY && result != DATA_REFUSED) || pace_now() >= deadline)
			break;
	}
	return result == DATA_REFUSED && was_busy ? DATA_BUSY : result;
}

/* Repeats the test briefly on a copy of the path, so that the path keeps its own evidence. */
static enum ping_data try_in_class(const struct ping_path *path,
				   const struct ping_settings *settings, int32_t tclass)
{
	struct ping_path copy;

	memcpy(&copy, path, sizeof(copy));
	copy.tclass = tclass;
	return try_once(&copy, settings, 0, settings->timeout / 4);
}

void data_probe(struct ping_path *path, const struct ping_settings *settings, int64_t budget)
{
	const bool has_flows =
		path_is_roce_v2(path) && !path->rail.hop.local && settings->flows > 1;
	const int32_t flows = has_flows ? (int32_t)settings->flows : 0;
	struct ping_evidence *seen = &path->seen;

	/* Each of the labels from here on gives another UDP source port. */
	if (!path->first_label)
		path->first_label =
			1 + socket_random_flow() % (ROCE_SOURCE_PORTS - 1 - PING_MOST_FLOWS);
	do
		seen->data = try_while_busy(path, settings, flows - seen->flows.arrived, budget);
	while (seen->data == DATA_PASSED && seen->flows.arrived < flows);
	if (seen->data == DATA_LOST && path->tclass > 0 && !seen->flows.arrived &&
	    !seen->sizes.full_is_lost)
		seen->is_class_blocked = try_in_class(path, settings, 0) == DATA_PASSED &&
					 try_in_class(path, settings, path->tclass) == DATA_LOST;
}
