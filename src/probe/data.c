/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The data step, which writes a pattern into the buffer of ping --serve by RDMA, reads it back and
 * compares it.
 */
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/cm.h"
#include "probe/pace.h"
#include "probe/queue_pair.h"
#include "probe/steps.h"
#include "snapshot/reason.h"

#define RETRIES 7
/* A queue pair's time-out is this many nanoseconds, times a power of two. */
#define ACK_TIMEOUT_UNIT 4096
#define MOST_ACK_TIMEOUT 31
#define NUDGES 6
#define FIRST_NUDGE (20 * MILLISECOND)
#define BUSY_PAUSE (50 * MILLISECOND)
/* Soft-RoCE queues a whole message at once, so each transfer is limited to its largest packet. */
#define SOFT_ROCE_PIECE 4096
/* The alarm repeats, in case its first signal comes just before the system call starts. */
#define ALARM_REPEAT (10 * MILLISECOND)

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

struct data_test {
	struct ping_path *path;
	struct cm_client client;
	struct queue_pair pair;
	struct queue_pair_path ours;
	struct message grant;
	int64_t budget; /* time allowed to connect and move the first piece, and for each later one
			 */
	int64_t deadline;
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
	enum cm_result result = cm_open(&test->client);

	if (result == CM_WAITING)
		result = cm_attempt(&test->client, test->deadline);
	if (result == CM_WAITING)
		result = cm_wait(&test->client, test->deadline);
	if (result == CM_BROKEN)
		return DATA_CANNOT_PROBE;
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
	});
	timer_t alarm = { 0 };
	int err = alarm_start(&alarm, pace_until(test->deadline));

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

static enum ping_data take_reply(struct data_test *test)
{
	struct ucma_event event;

	if (!cm_next_event(test->client.channel, test->deadline, &event))
		return end_with(test, DATA_LOST, "The connect request got no answer.");
	if (!message_read(&test->grant, event.params.private_data, event.params.private_data_len))
		return end_with(test, DATA_REFUSED, "The connection failed: %s, status %d.",
				rdma_event_str(event.type), event.status);
	if (test->grant.kind == MESSAGE_BUSY)
		return DATA_BUSY;
	if (test->grant.kind != MESSAGE_GRANT)
		return end_with(test, DATA_SERVER_FAILED, "%s", strerror(test->grant.error));
	/* On iWARP, the kernel has already moved the queue pair to its final state. */
	if (event.type != RDMA_CM_EVENT_CONNECT_RESPONSE)
		return DATA_PASSED;

	const enum ping_data result = ready(test, IBV_QPS_RTS);

	if (result == DATA_PASSED)
		ucma_establish(test->client.channel, event.id);
	return result;
}

static int post(const struct data_test *test, enum ibv_wr_opcode opcode, uint32_t offset,
		uint32_t length)
{
	const struct queue_pair *pair = &test->pair;
	struct ibv_sge piece = { (uintptr_t)pair->buffer + offset, length, pair->mr->lkey };
	struct ibv_send_wr *bad,
		request = { .sg_list = &piece,
			    .num_sge = 1,
			    .opcode = opcode,
			    .send_flags = IBV_SEND_SIGNALED,
			    .wr.rdma = { test->grant.address + offset, test->grant.rkey } };
	const int code = ibv_req_notify_cq(pair->cq, 0);

	return abs(code ? code : ibv_post_send(pair->qp, &request, &bad));
}

/*
 * Data that reaches siw while it finishes an accept stays unread until more arrives. So on iWARP,
 * an empty WRITE is sent now and then during the wait.
 */
static bool wait_for_completion(const struct data_test *test)
{
	const int fd = test->pair.completions->fd;
	struct ibv_send_wr *bad, empty = { .opcode = IBV_WR_RDMA_WRITE,
					   .wr.rdma = { test->grant.address, test->grant.rkey } };

	for (int32_t i = 0; path_is_iwarp(test->path) && i < NUDGES; i++) {
		if (pace_poll(fd, POLLIN, MIN(pace_now() + (FIRST_NUDGE << i), test->deadline)))
			return true;
		ibv_post_send(test->pair.qp, &empty, &bad);
	}
	return pace_poll(fd, POLLIN, test->deadline);
}

static enum ping_data transfer_piece(struct data_test *test, enum ibv_wr_opcode opcode,
				     uint32_t offset, uint32_t length)
{
	const char *name = opcode == IBV_WR_RDMA_READ ? "READ" : "WRITE";
	const struct queue_pair *pair = &test->pair;
	const int code = post(test, opcode, offset, length);
	struct ibv_wc done;

	if (code)
		return end_with(test, DATA_LOST, "Cannot post an RDMA %s: %s.", name,
				strerror(code));
	if (wait_for_completion(test))
		queue_pair_take_event(pair);
	if (ibv_poll_cq(pair->cq, 1, &done) <= 0)
		return end_with(test, DATA_LOST, "An RDMA %s of %u KiB did not complete.", name,
				length / 1024);
	if (done.status != IBV_WC_SUCCESS)
		return end_with(test, DATA_LOST, "An RDMA %s of %u KiB failed: %s.", name,
				length / 1024, ibv_wc_status_str(done.status));
	test->deadline = pace_now() + test->budget;
	return DATA_PASSED;
}

static enum ping_data transfer(struct data_test *test, enum ibv_wr_opcode opcode)
{
	const uint32_t length = test->path->seen.is_soft_roce ? SOFT_ROCE_PIECE : SCRATCH_SIZE;
	enum ping_data result = DATA_PASSED;

	for (uint32_t offset = 0; result == DATA_PASSED && offset < SCRATCH_SIZE; offset += length)
		result = transfer_piece(test, opcode, offset, length);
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
		result = write_and_read(test);
		ucma_disconnect(test->client.channel, test->client.attempts[0].id);
	}
	cm_close(&test->client);
	return result;
}

static enum ping_data try_once(struct ping_path *path, uint16_t port, int64_t budget)
{
	const struct rdmamap_answer *rail = &path->rail.answer;
	struct data_test test = {
		.path = path,
		.client = { .path = path, .goal = CM_GOAL_ROUTE, .port = port },
		.ours = { .gid_index = rail->gid_index,
			  .path_mtu = path_is_iwarp(path) ? 0 : MAX(rail->path_mtu, 0),
			  .ack_timeout = ack_timeout_within(budget) },
		.budget = budget,
	};
	struct error error;
	enum ping_data result;

	if (rail->gid_index > UINT8_MAX)
		return end_with(&test, DATA_CANNOT_PROBE,
				"The GID index is %d, but a queue pair cannot use one above 255.",
				rail->gid_index);
	if (queue_pair_open(&test.pair, rail->ibdev_index, &error)) {
		result = end_with(&test, DATA_CANNOT_PROBE, "%s.", error.text);
	} else {
		test.deadline = pace_now() + budget;
		result = run_test(&test);
	}
	queue_pair_close(&test.pair);
	return result;
}

/*
 * A refusal is retried like a busy server, because on siw the TCP reset that follows a reject can
 * overtake the reject's message.
 */
void data_probe(struct ping_path *path, uint16_t port, int64_t budget)
{
	const int64_t deadline = pace_now() + budget;
	const struct timespec pause = clock_timespec(BUSY_PAUSE);
	bool was_busy = false;
	enum ping_data result;

	for (;; nanosleep(&pause, NULL)) {
		result = try_once(path, port, budget);
		was_busy |= result == DATA_BUSY;
		if ((result != DATA_BUSY && result != DATA_REFUSED) || pace_now() >= deadline)
			break;
	}
	path->seen.data = result == DATA_REFUSED && was_busy ? DATA_BUSY : result;
}
