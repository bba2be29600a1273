/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/probe/data.h"

#include <rdma/rdma_cma.h>
#include <sys/param.h>

#include "ctl/commands/ping/common/cm.h"
#include "ctl/commands/ping/common/queue_pair.h"
#include "ctl/commands/ping/common/wait.h"
#include "ctl/commands/ping/probe/alarm.h"
#include "snapshot/reason.h"

#define RETRIES 7
/* The unit of a queue pair's time-out, which is a power of two of it. */
#define ACK_TIMEOUT_UNIT 4096
#define MOST_ACK_TIMEOUT 31
#define NUDGES 6
#define FIRST_NUDGE (20 * MILLISECOND)
#define BUSY_PAUSE (50 * MILLISECOND)
/* Soft-RoCE puts a whole message into the egress queue at once. This is its largest packet. */
#define SOFT_ROCE_PIECE 4096

struct test {
	struct ping_path *path;
	struct cm_client client;
	struct queue_pair pair;
	struct queue_pair_path ours;
	struct message grant;
	int64_t budget; /* for the connection with the first piece, and for each later piece */
	int64_t deadline;
};

/* return end_with(test, DATA_LOST, "..."); */
#define end_with(test, outcome, ...) why_fail(&(test)->path->why, outcome, REASON_NONE, __VA_ARGS__)

/* So that the card gives up, and counts that, before we do. */
static int32_t ack_timeout_within(int64_t budget)
{
	int32_t power = 1;

	while (power < MOST_ACK_TIMEOUT &&
	       ((int64_t)ACK_TIMEOUT_UNIT << (power + 1)) * (RETRIES + 1) < budget * 3 / 4)
		power++;
	return power;
}

static enum ping_data ready(struct test *test, enum ibv_qp_state last)
{
	struct error error;

	if (queue_pair_ready(&test->pair, test->client.channel, test->client.attempts[0].id, last,
			     &test->ours, &error))
		return end_with(test, DATA_CANNOT_PROBE, "%s.", error.text);
	return DATA_PASSED;
}

static enum ping_data resolve(struct test *test)
{
	enum cm_result result = cm_open(&test->client);

	if (result == CM_WAITING)
		result = cm_attempt(&test->client, test->deadline);
	if (result == CM_WAITING)
		result = cm_wait(&test->client, test->deadline);
	if (result == CM_BROKEN)
		return DATA_CANNOT_PROBE;
	if (result != CM_REACHED)
		return end_with(test, DATA_LOST, "The peer's address did not resolve again.");
	return ready(test, IBV_QPS_INIT);
}

static enum ping_data send_request(struct test *test)
{
	const struct rdmamap_answer *rail = &test->path->rail.answer;
	struct ucma_params params = cm_params_of(&(struct message){
		.kind = MESSAGE_REQUEST,
		.gid_type = MAX(rail->gid_type, 0),
		.path_mtu = test->ours.path_mtu,
	});
	timer_t alarm;
	int err = alarm_start(&alarm, pace_until(test->deadline));

	if (err)
		return end_with(test, DATA_CANNOT_PROBE, "Cannot set a timer: %s.", strerror(-err));
	params.qp_num = test->pair.qp->qp_num;
	params.initiator_depth = params.responder_resources = 1;
	params.retry_count = RETRIES;
	err = ucma_connect(test->client.channel, test->client.attempts[0].id, &params);
	alarm_stop(alarm);
	/* rdma_cm picks siw's source port without asking TCP. */
	if (err == -EADDRINUSE || err == -EADDRNOTAVAIL)
		return DATA_BUSY;
	if (err)
		return end_with(test, DATA_LOST, "The connection failed: %s.",
				strerror(err == -EINTR ? ETIMEDOUT : -err));
	return DATA_PASSED;
}

static enum ping_data take_reply(struct test *test)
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
	/* On iWARP the kernel has readied the queue pair. */
	if (event.type != RDMA_CM_EVENT_CONNECT_RESPONSE)
		return DATA_PASSED;

	const enum ping_data result = ready(test, IBV_QPS_RTS);

	if (result == DATA_PASSED)
		ucma_establish(test->client.channel, event.id);
	return result;
}

static int post(const struct test *test, enum ibv_wr_opcode opcode, uint32_t offset,
		uint32_t length)
{
	const struct queue_pair *pair = &test->pair;
	struct ibv_sge piece = { (uintptr_t)pair->scratch + offset, length, pair->mr->lkey };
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
 * siw leaves unread what reaches it while it finishes its accept, until more comes. So while we
 * wait, an empty WRITE follows now and then.
 */
static bool wait_for_completion(const struct test *test)
{
	const int fd = test->pair.completions->fd;
	struct ibv_send_wr *bad, empty = { .opcode = IBV_WR_RDMA_WRITE,
					   .wr.rdma = { test->grant.address, test->grant.rkey } };

	for (int32_t i = 0; path_is_iwarp(test->path) && i < NUDGES; i++) {
		if (wait_readable(fd, MIN(pace_now() + (FIRST_NUDGE << i), test->deadline)))
			return true;
		ibv_post_send(test->pair.qp, &empty, &bad);
	}
	return wait_readable(fd, test->deadline);
}

static enum ping_data transfer_piece(struct test *test, enum ibv_wr_opcode opcode, uint32_t offset,
				     uint32_t length)
{
	const char *name = opcode == IBV_WR_RDMA_READ ? "READ" : "WRITE";
	const struct queue_pair *pair = &test->pair;
	const int code = post(test, opcode, offset, length);
	struct ibv_wc done;
	struct ibv_cq *cq;
	void *context;

	if (code)
		return end_with(test, DATA_LOST, "Cannot post an RDMA %s: %s.", name,
				strerror(code));
	if (wait_for_completion(test) && ibv_get_cq_event(pair->completions, &cq, &context) == 0)
		ibv_ack_cq_events(cq, 1);
	if (ibv_poll_cq(pair->cq, 1, &done) <= 0)
		return end_with(test, DATA_LOST, "An RDMA %s of %u KiB did not complete.", name,
				length / 1024);
	if (done.status != IBV_WC_SUCCESS)
		return end_with(test, DATA_LOST, "An RDMA %s of %u KiB failed: %s.", name,
				length / 1024, ibv_wc_status_str(done.status));
	test->deadline = pace_now() + test->budget;
	return DATA_PASSED;
}

static enum ping_data transfer(struct test *test, enum ibv_wr_opcode opcode)
{
	const uint32_t length = test->path->seen.is_soft_roce ? SOFT_ROCE_PIECE : SCRATCH_SIZE;
	enum ping_data result = DATA_PASSED;

	for (uint32_t offset = 0; result == DATA_PASSED && offset < SCRATCH_SIZE; offset += length)
		result = transfer_piece(test, opcode, offset, length);
	return result;
}

/* Never 0, and different in each packet. */
static uint8_t pattern_at(size_t offset)
{
	return (uint8_t)(offset % 251 + 1);
}

static enum ping_data write_and_read(struct test *test)
{
	uint8_t *scratch = test->pair.scratch;

	for (size_t i = 0; i < SCRATCH_SIZE; i++)
		scratch[i] = pattern_at(i);

	enum ping_data result = transfer(test, IBV_WR_RDMA_WRITE);

	if (result != DATA_PASSED)
		return result;
	memset(scratch, 0, SCRATCH_SIZE);
	result = transfer(test, IBV_WR_RDMA_READ);
	for (size_t i = 0; result == DATA_PASSED && i < SCRATCH_SIZE; i++)
		if (scratch[i] != pattern_at(i))
			return end_with(
				test, DATA_CORRUPT,
				"What was read back differs from what was written, at byte %zu.",
				i);
	return result;
}

static enum ping_data run_test(struct test *test)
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
	struct test test = {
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
				"A queue pair can name no GID index above 255, and this one is %d.",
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

/* On siw, the reset that follows a busy server's reject can overtake the reason. */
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
