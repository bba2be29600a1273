/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests the fabric with multicast: joins a group with a UD queue pair through librdmacm, and then
 * sends or receives numbered messages.
 */
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/random.h>

#include "kernel/verbs.h"
#include "probe/mcast.h"
#include "probe/queue_pair.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/linkage.h"
#include "util/text.h"

#define SEND_DEPTH 64
/* With messages of 4 KiB, this many slots take half of the usual limit on locked memory. */
#define RECEIVE_DEPTH 1024
#define POLLS_PER_CHECK 256
#define JOIN_SECONDS 10
/* The kernel's own "not supported", which libc has no name for. */
#define KERNEL_ENOTSUPP 524
#define SEND_SECONDS 10
#define LARGEST_MESSAGE 4096

/* A UD queue pair that has joined a group. Its buffer is divided into @depth slots. */
struct mcast_ud {
	const struct rdmamap_answer *answer;
	struct ip_address group;
	bool sends;
	uint32_t size; /* of the largest message */
	int stop_fd;   /* a wait ends with -EINTR once this is readable */
	struct error *error;
	uint32_t depth;
	struct rdma_event_channel *events;
	struct rdma_cm_id *id;
	struct queue_pair pair;
	struct ibv_ah *ah;
	struct rdma_ud_param joined;
	uint32_t polls;
	bool armed; /* the next completion raises an event */
};

struct mcast_completion {
	uint32_t slot;
	uint32_t length; /* of a received message */
};

struct send_progress {
	struct mcast_header header; /* of the next message */
	uint32_t sent;		    /* how many sends have completed */
	int64_t start;
};

static int failed(const struct mcast_ud *ud, int err, const char *action)
{
	return error_set(ud->error, err, "Cannot %s on %s: %s.", action,
			 TEXT_SHOWN(ud->answer->device), strerror(-err));
}

/* Each slot starts with room for the GRH, which the device writes before a received message. */
static size_t slot_size(const struct mcast_ud *ud)
{
	return sizeof(struct ibv_grh) + ud->size;
}

static uint8_t *ud_message(const struct mcast_ud *ud, uint32_t slot)
{
	return ud->pair.buffer + slot * slot_size(ud) + sizeof(struct ibv_grh);
}

static int post_send(struct mcast_ud *ud, uint32_t slot)
{
	struct ibv_sge part = { (uintptr_t)ud_message(ud, slot), ud->size, ud->pair.mr->lkey };
	struct ibv_send_wr *bad, request = {
		.wr_id = slot,
		.sg_list = &part,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = { ud->ah, ud->joined.qp_num, ud->joined.qkey },
	};

	return ibv_post_send(ud->pair.qp, &request, &bad);
}

static int post_receive(struct mcast_ud *ud, uint32_t slot)
{
	struct ibv_sge part = { (uintptr_t)(ud->pair.buffer + slot * slot_size(ud)),
				(uint32_t)slot_size(ud), ud->pair.mr->lkey };
	struct ibv_recv_wr *bad, request = { .wr_id = slot, .sg_list = &part, .num_sge = 1 };

	return ibv_post_recv(ud->pair.qp, &request, &bad);
}

/* Sends ud->size bytes from @slot, or offers the slot for a message to be received. */
static int ud_post(struct mcast_ud *ud, uint32_t slot)
{
	const int code = ud->sends ? post_send(ud, slot) : post_receive(ud, slot);

	/* Some providers return a positive errno, and others a negative one. */
	return code ? failed(ud, -abs(code), "post a work request") : 0;
}

/* If an address is on several netdevs, rdma_cm may bind it to another port than the path's. */
static int check_binding(const struct mcast_ud *ud)
{
	const struct rdmamap_answer *answer = ud->answer;

	if (ud->id->verbs && ud->id->port_num == answer->port &&
	    strcmp(ibv_get_device_name(ud->id->verbs->device), answer->device) == 0)
		return 0;
	return error_set(ud->error, -ENODEV,
			 "rdma_cm did not bind %s to %s port %d. "
			 "Use an address that only this port has.",
			 answer->address, TEXT_SHOWN(answer->device), answer->port);
}

/* Detects a card that the static program has no provider for. librdmacm would only say ENODEV. */
static bool lacks_provider(const struct rdmamap_answer *answer)
{
	struct ibv_context *verbs = NULL;
	const int err = linkage_is_static() ? verbs_open(answer->ibdev_index, &verbs) : 0;

	if (verbs)
		ibv_close_device(verbs);
	return err == VERBS_NO_PROVIDER;
}

static int bind_source(struct mcast_ud *ud)
{
	struct sockaddr_storage source;

	if (lacks_provider(ud->answer))
		return error_set(ud->error, -ENODEV, "Cannot open %s: %s.",
				 TEXT_SHOWN(ud->answer->device), verbs_strerror(VERBS_NO_PROVIDER));
	ud->events = rdma_create_event_channel();
	if (!ud->events)
		return error_set(ud->error, negative_errno(),
				 "Cannot open /dev/infiniband/rdma_cm: %s. "
				 "Load the module rdma_ucm, and check that this user may open it.",
				 strerror(errno));
	if (rdma_create_id(ud->events, &ud->id, NULL, RDMA_PS_UDP))
		return failed(ud, negative_errno(), "create an rdma_cm id");
	rdmamap_answer_sockaddr(ud->answer, 0, &source);
	if (rdma_bind_addr(ud->id, (struct sockaddr *)&source))
		return failed(ud, negative_errno(), "bind to the source address");
	return check_binding(ud);
}

static int create_queues(struct mcast_ud *ud)
{
	const struct queue_pair_shape shape = { .type = IBV_QPT_UD,
						.send_depth = ud->sends ? ud->depth : 1,
						.receive_depth = ud->sends ? 1 : ud->depth,
						.id = ud->id };
	const int err = queue_pair_create(&ud->pair, ud->id->verbs, &shape);

	return err ? failed(ud, err, "create a UD queue pair") : 0;
}

static int create_slots(struct mcast_ud *ud)
{
	const size_t size = ud->depth * slot_size(ud);
	int err = queue_pair_add_buffer(&ud->pair, size, IBV_ACCESS_LOCAL_WRITE);

	if (err)
		return error_set(ud->error, err,
				 "Cannot register %zu KiB with %s: %s. Check ulimit -l.",
				 size / 1024, TEXT_SHOWN(ud->answer->device), strerror(-err));
	for (uint32_t slot = 0; !err && !ud->sends && slot < ud->depth; slot++)
		err = ud_post(ud, slot);
	return err;
}

static int explain_join(const struct mcast_ud *ud, int err)
{
	const char *group = IP_TEXT(&ud->group), *device = TEXT_SHOWN(ud->answer->device);

	if (err == -KERNEL_ENOTSUPP && ud->group.family == AF_INET6)
		return error_set(ud->error, -EOPNOTSUPP, MCAST_NO_IPV6, group, device);
	return error_set(ud->error, err, "The kernel cannot join %s on %s: %s.", group, device,
			 strerror(-err));
}

/* librdmacm attaches the queue pair to the group when it returns the join's event. */
static int read_event(struct mcast_ud *ud)
{
	struct rdma_cm_event *event;

	if (rdma_get_cm_event(ud->events, &event))
		return failed(ud, negative_errno(), "read an rdma_cm event");

	const enum rdma_cm_event_type type = event->event;
	const int status = event->status;

	if (type == RDMA_CM_EVENT_MULTICAST_JOIN)
		ud->joined = event->param.ud;
	rdma_ack_cm_event(event);
	if (type == RDMA_CM_EVENT_MULTICAST_JOIN)
		return 0;
	if (type == RDMA_CM_EVENT_MULTICAST_ERROR && status < 0)
		return explain_join(ud, status);
	return error_set(ud->error, -ENETRESET, "%s changed during the test (%s). Run it again.",
			 TEXT_SHOWN(ud->answer->device), rdma_event_str(type));
}

static int read_notification(struct mcast_ud *ud)
{
	const int err = queue_pair_take_event(&ud->pair);

	ud->armed = false;
	return err ? failed(ud, err, "read a completion event") : 0;
}

/*
 * Waits for an event from rdma_cm or the completion queue. Returns 1 after one, and 0 at @deadline.
 */
static int wait_for_event(struct mcast_ud *ud, int64_t deadline)
{
	const struct timespec timeout = clock_timespec(clock_until(deadline));
	struct pollfd fds[] = { { .fd = ud->stop_fd, .events = POLLIN },
				{ .fd = ud->events->fd, .events = POLLIN },
				{ .fd = ud->pair.completions->fd, .events = POLLIN } };
	const int ready = ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL);

	if (ready <= 0)
		return ready < 0 ? failed(ud, negative_errno(), "wait") : 0;
	if (fds[0].revents)
		return error_set(ud->error, -EINTR, "Interrupted.");

	const int err = fds[1].revents ? read_event(ud) : read_notification(ud);

	return err ? err : 1;
}

static int join(struct mcast_ud *ud)
{
	struct sockaddr_storage group;

	ip_to_sockaddr(&ud->group, 0, 0, &group);
	if (rdma_join_multicast(ud->id, (struct sockaddr *)&group, NULL))
		return explain_join(ud, negative_errno());

	/* The completion queue is not armed yet, so the event can only be the join's. */
	const int result = wait_for_event(ud, clock_now() + JOIN_SECONDS * SECOND);

	if (result <= 0)
		return result ? result : explain_join(ud, -ETIMEDOUT);
	if (ud->sends && !(ud->ah = ibv_create_ah(ud->pair.pd, &ud->joined.ah_attr)))
		return failed(ud, negative_errno(), "create an address handle for the group");
	return 0;
}

/* Joins the group. A receiver then has all its slots posted. Call ud_close() in any case. */
static int ud_open(struct mcast_ud *ud, const struct mcast_test *test, struct mcast_result *result,
		   struct rdmamap_why *why)
{
	ud->answer = &test->path->found.answer;
	ud->group = test->path->group;
	ud->stop_fd = test->stop_fd;
	ud->depth = ud->sends ? SEND_DEPTH : RECEIVE_DEPTH;

	int err = bind_source(ud);

	if (!err)
		err = create_queues(ud);
	if (!err)
		err = create_slots(ud);
	if (!err)
		err = join(ud);
	if (err)
		return why_fail(why, err,
				err == -EOPNOTSUPP ? REASON_NO_MULTICAST : REASON_CANNOT_JOIN, "%s",
				ud->error->text);
	result->has_joined = true;
	memcpy(result->group_gid, ud->joined.ah_attr.grh.dgid.raw, GID_BYTES);
	return 0;
}

static void ud_close(struct mcast_ud *ud)
{
	struct sockaddr_storage group;

	ip_to_sockaddr(&ud->group, 0, 0, &group);
	if (ud->joined.qp_num)
		rdma_leave_multicast(ud->id, (struct sockaddr *)&group);
	if (ud->ah)
		ibv_destroy_ah(ud->ah);
	queue_pair_close(&ud->pair);
	if (ud->id)
		rdma_destroy_id(ud->id);
	if (ud->events)
		rdma_destroy_event_channel(ud->events);
}

static int poll_once(struct mcast_ud *ud, struct mcast_completion *completion)
{
	struct ibv_wc done;
	const int count = ibv_poll_cq(ud->pair.cq, 1, &done);

	if (count <= 0)
		return count ? failed(ud, -EIO, "poll the completion queue") : 0;
	if (done.status != IBV_WC_SUCCESS)
		return error_set(ud->error, -EIO, "A %s failed on %s: %s.",
				 ud->sends ? "send" : "receive", TEXT_SHOWN(ud->answer->device),
				 ibv_wc_status_str(done.status));
	completion->slot = (uint32_t)done.wr_id;
	completion->length = ud->sends ? 0 : done.byte_len - (uint32_t)sizeof(struct ibv_grh);
	return 1;
}

/* Returns 1 with the next completion, 0 once @deadline has passed, or a negative errno. */
static int ud_next(struct mcast_ud *ud, int64_t deadline, struct mcast_completion *completion)
{
	/* A busy queue never reaches the wait below, so check for a stop now and then. */
	int result = ++ud->polls % POLLS_PER_CHECK ? 0 : wait_for_event(ud, 0);

	if (result < 0)
		return result;
	/* Poll again after arming, because a completion just before it raises no event. */
	while ((result = poll_once(ud, completion)) == 0) {
		if (ud->armed) {
			result = wait_for_event(ud, deadline);
			if (result <= 0)
				break;
		} else if (ibv_req_notify_cq(ud->pair.cq, 0)) {
			return failed(ud, -EIO, "arm the completion queue");
		} else {
			ud->armed = true;
		}
	}
	return result;
}

/* Returns when the next message is due, or INT64_MAX if all are posted or no slot is free. */
static int64_t next_due(const struct mcast_test *test, const struct send_progress *progress)
{
	const uint32_t sequence = progress->header.sequence;

	if (sequence == progress->header.count || sequence - progress->sent == SEND_DEPTH)
		return INT64_MAX;
	return progress->start + (test->rate ? sequence * SECOND / test->rate : 0);
}

/* Sends complete in order, so the slots form a ring. */
static int post_next(struct mcast_ud *ud, struct send_progress *progress)
{
	const uint32_t slot = progress->header.sequence % SEND_DEPTH;

	mcast_header_write(&progress->header, ud_message(ud, slot));
	progress->header.sequence++;
	return ud_post(ud, slot);
}

static int send_step(const struct mcast_test *test, struct mcast_ud *ud,
		     struct send_progress *progress)
{
	const int64_t due = next_due(test, progress), now = clock_now();
	struct mcast_completion completion;

	if (due <= now)
		return post_next(ud, progress);

	const int result = ud_next(ud, MIN(due, now + SEND_SECONDS * SECOND), &completion);

	if (result == 0 && due == INT64_MAX)
		return error_set(ud->error, -ETIMEDOUT, "%s completed no send in %d s.",
				 TEXT_SHOWN(ud->answer->device), SEND_SECONDS);
	progress->sent += result > 0;
	return MIN(result, 0);
}

static int send_all(const struct mcast_test *test, struct mcast_ud *ud, struct mcast_result *result,
		    struct rdmamap_why *why)
{
	struct send_progress progress = {
		.header = { .count = (uint32_t)test->count, .address = answer_address(ud->answer) },
		.start = clock_now(),
	};
	int err = 0;

	if (getrandom(&progress.header.run, sizeof(progress.header.run), GRND_NONBLOCK) < 0)
		progress.header.run = (uint64_t)progress.start;
	while (!err && progress.sent < progress.header.count)
		err = send_step(test, ud, &progress);
	result->sent = progress.sent;
	return err ? why_fail(why, err, REASON_STOPPED, "%s", ud->error->text) : 0;
}

int mcast_send(const struct mcast_test *test, struct mcast_result *result, struct rdmamap_why *why)
{
	struct error error;
	struct mcast_ud ud = { .sends = true, .size = (uint32_t)test->size, .error = &error };
	int err = ud_open(&ud, test, result, why);

	if (!err)
		err = send_all(test, &ud, result, why);
	ud_close(&ud);
	return err;
}

static int count_messages(const struct mcast_test *test, struct mcast_ud *ud,
			  struct mcast_counts *counts)
{
	struct mcast_completion done;
	int err = 0;

	while (!err && (test->count == 0 || counts->received < test->count)) {
		const int result = ud_next(ud, clock_now() + test->timeout, &done);

		if (result <= 0)
			return result == -EINTR ? 0 : result;
		if (mcast_counts_add(counts, ud_message(ud, done.slot), done.length))
			return error_set(ud->error, -ENOMEM, "Out of memory.");
		err = ud_post(ud, done.slot);
	}
	return err;
}

static int judge(const struct mcast_test *test, int64_t received, int64_t lost,
		 struct rdmamap_why *why)
{
	if (received == 0)
		return why_fail(why, -ENOMSG, REASON_NOTHING_RECEIVED,
				"No message to %s arrived on %s. Start a sender after the "
				"receiver, and check "
				"the VLAN or partition and the switch's multicast settings.",
				IP_TEXT(&test->path->group),
				TEXT_SHOWN(test->path->found.answer.netdev));
	if (lost > 0)
		return why_fail(
			why, -EIO, REASON_LOST,
			"%" PRId64
			" of the messages to %s did not arrive. If the sender started after the "
			"receiver and ran to its end, try a lower --rate and check the switch.",
			lost, IP_TEXT(&test->path->group));
	return 0;
}

static int receive_all(const struct mcast_test *test, struct mcast_ud *ud,
		       struct mcast_result *result, struct rdmamap_why *why)
{
	if (test->on_join)
		test->on_join(test->path);

	const int err = count_messages(test, ud, &result->counts);

	result->lost = mcast_counts_lost(&result->counts, test->count);
	if (err)
		return why_fail(why, err, REASON_STOPPED, "%s", ud->error->text);
	return judge(test, result->counts.received, result->lost, why);
}

int mcast_receive(const struct mcast_test *test, struct mcast_result *result,
		  struct rdmamap_why *why)
{
	struct error error;
	/* A message that is longer than its slot would put the queue pair in error. */
	struct mcast_ud ud = { .size = LARGEST_MESSAGE, .error = &error };
	int err = ud_open(&ud, test, result, why);

	if (!err)
		err = receive_all(test, &ud, result, why);
	ud_close(&ud);
	return err;
}
