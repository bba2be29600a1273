/* SPDX-License-Identifier: BSD-2-Clause */
/* Resolves a peer's address and route through rdma_cm, and sends it a request. */
#include "probe/cm.h"

#include <rdma/rdma_cma.h>

#include "probe/pace.h"
#include "probe/sockets.h"
#include "snapshot/reason.h"
#include "util/fd.h"

/* The size of the UDP payload in one of rdma_cm's packets. */
#define REQUEST_PAYLOAD 280
/*
 * The kernel repeats a path query after each tenth of its time-out. Giving it this multiple of our
 * own time-out leaves room for just one repeat.
 */
#define PATH_QUERY_STRETCH 6

static enum cm_result broken(struct cm_client *client, const char *action, int err)
{
	why_set(&client->path->why, REASON_NONE, "rdma_cm cannot %s: %s.", action, strerror(-err));
	return CM_BROKEN;
}

enum cm_result cm_open(struct cm_client *client)
{
	client->witness = -1;
	client->channel = ucma_open();
	if (client->channel >= 0)
		return CM_WAITING;
	why_set(&client->path->why, REASON_NONE,
		"Cannot open " UCMA_PATH
		": %s. Load the module rdma_ucm, and check that this user may open the file.",
		strerror(-client->channel));
	return CM_BROKEN;
}

/*
 * An RDMA device does not report ICMP errors. The "witness" is a plain UDP socket that sends to the
 * same port as RoCE does, and so receives them. This function collects them.
 */
static void hear_witness(const struct cm_client *client)
{
	struct ping_path *path = client->path;
	struct icmp_error error;

	while (client->witness >= 0 && socket_read_error(client->witness, &error)) {
		if (error.refusal.kind == REFUSAL_NO_LISTENER &&
		    !ip_equal(&error.refusal.from, &path->address))
			error.refusal.kind = REFUSAL_PROHIBITED;
		refusal_keep(&path->seen.refusal, &error.refusal);
	}
}

/* Sends a datagram of a request's size from the witness. Returns 0 or a negative errno. */
static int call_witness(struct cm_client *client)
{
	static const uint8_t nothing[REQUEST_PAYLOAD];
	struct ping_path *path = client->path;

	if (client->witness < 0 && path_is_roce_v2(path))
		client->witness = socket_like_roce(path, path->tclass);
	if (client->witness < 0)
		return 0;
	hear_witness(client);

	const int err =
		send(client->witness, nothing, sizeof(nothing), 0) < 0 ? negative_errno() : 0;

	if (err == -EPERM)
		path->seen.refusal = (struct ping_refusal){ .kind = REFUSAL_HERE };
	return err;
}

void cm_close(struct cm_client *client)
{
	hear_witness(client);
	fd_close(client->witness);
	fd_close(client->channel);
}

static uint32_t milliseconds_until(int64_t deadline)
{
	return (uint32_t)(pace_until(deadline) / MILLISECOND) + 1;
}

/*
 * If an address is on several ports, rdma_cm may bind it to another port than the rail's. An old
 * kernel does not tell the device, so only the port's number can be checked there.
 */
static enum cm_result check_binding(struct cm_client *client, uint32_t id)
{
	const struct rdmamap_answer *rail = &client->path->rail.answer;
	struct ucma_ends ends;
	const int err = ucma_query(client->channel, id, &ends);

	if (err)
		return broken(client, "report its port", err);
	if ((ends.ibdev_index < 0 || ends.ibdev_index == rail->ibdev_index) &&
	    ends.port == rail->port)
		return CM_WAITING;
	why_set(&client->path->why, REASON_NONE, "rdma_cm binds %s to a port other than %s:%d.",
		rail->address, rail->device, rail->port);
	return CM_BROKEN;
}

enum cm_result cm_attempt(struct cm_client *client, int64_t deadline)
{
	const struct ping_path *path = client->path;
	struct sockaddr_storage source, peer;
	const socklen_t length =
		ip_to_sockaddr(&path->address, path->rail.answer.ifindex, client->port, &peer);
	uint32_t id;

	if (client->attempt_count == CM_MOST_ATTEMPTS ||
	    (client->attempt_count && path_is_infiniband(path) && !path->has_record))
		return CM_WAITING;

	int err = ucma_create(client->channel, client->service, &id);

	if (err)
		return broken(client, "create an id", err);
	err = path->tclass < 0 ? 0 : ucma_set_tos(client->channel, id, (uint8_t)path->tclass);
	if (err)
		return broken(client, "set the traffic class", err);
	client->attempts[client->attempt_count++].id = id;
	client->deadline = deadline;
	rdmamap_answer_sockaddr(&path->rail.answer, 0, &source);
	err = ucma_resolve_address(client->channel, id, &source, &peer, length,
				   milliseconds_until(deadline));
	return err ? broken(client, "resolve the address", err) : check_binding(client, id);
}

static int64_t *asked_at(struct cm_client *client, uint32_t id)
{
	size_t i = 0;

	while (i + 1 < client->attempt_count && client->attempts[i].id != id)
		i++;
	return &client->attempts[i].asked_at;
}

/* Queries are spaced out, because one subnet administrator serves the whole fabric. */
static int query_path_record(const struct cm_client *client)
{
	static struct turn turn = { .lock = PTHREAD_MUTEX_INITIALIZER };

	turn_begin(&turn);

	const int err =
		ucma_resolve_route(client->channel, client->event.id,
				   PATH_QUERY_STRETCH * milliseconds_until(client->deadline));

	turn_end(&turn, CM_PATH_QUERY_GAP);
	return err;
}

static enum cm_result resolve_route(struct cm_client *client)
{
	const struct ping_path *path = client->path;
	const uint32_t id = client->event.id;

	if (client->goal == CM_GOAL_ADDRESS)
		return CM_REACHED;
	if (path_is_infiniband(path) && !path->has_record)
		return query_path_record(client) ? CM_NO_PATH_RECORD : CM_WAITING;

	const int err = path->has_record ? ucma_set_path(client->channel, id, &path->record)
					 : ucma_resolve_route(client->channel, id,
							      milliseconds_until(client->deadline));

	return err ? broken(client, "resolve the route", err) : CM_WAITING;
}

static enum cm_result send_request(struct cm_client *client)
{
	if (client->path->seen.gsi_has_failed)
		return CM_NOT_SENT;
	*asked_at(client, client->event.id) = pace_now();
	if (!client->has_asked)
		client->first_asked_at = pace_now();
	client->has_asked = true;

	const int err = ucma_connect(client->channel, client->event.id, &client->question);

	return err ? broken(client, "send its request", err) : CM_WAITING;
}

/*
 * If this host's firewall refuses a soft-RoCE packet, or a full queue drops it, the GSI queue pair
 * stays in error for good. On Linux 6.1 the id that sent it can then never be destroyed, and its
 * process can never end. So the witness sends a datagram before each request. The request follows
 * only if that datagram was accepted, and only once the queue is as short again as it was then.
 */
static enum cm_result send_fragile_request(struct cm_client *client)
{
	struct ping_path *path = client->path;
	const int err = call_witness(client);

	if (err == -ENOBUFS && !path->seen.gsi_has_failed) {
		why_set(&path->why, REASON_NONE,
			"The egress queue of %s is full. If it dropped a probe, %s would stop "
			"working. To see the queue, run: tc -s qdisc show",
			path->rail.answer.netdev, path->rail.answer.device);
		return CM_BROKEN;
	}
	return err != -EPERM && pace_drain(path) ? send_request(client) : CM_NOT_SENT;
}

/* Keeps InfiniBand's path record. On RoCE, the record shows rdma_cm's default traffic class. */
static int read_record(const struct cm_client *client)
{
	struct ping_path *path = client->path;

	if (path_is_infiniband(path) ? path->has_record
				     : !path_is_roce_v2(path) || path->tclass >= 0)
		return 0;

	const int err = ucma_query_path(client->channel, client->event.id, &path->record);

	if (err)
		return err;
	if (path_is_infiniband(path))
		path->has_record = true;
	else
		path->tclass = path->record.tclass;
	return 0;
}

static enum cm_result take_route(struct cm_client *client)
{
	struct ping_path *path = client->path;
	const int err = read_record(client);

	if (err)
		return broken(client, "report the path record", err);
	if (client->goal == CM_GOAL_ROUTE)
		return CM_REACHED;
	/*
	 * A card's requests bypass this host's queues, so the witness is needed only before a
	 * repeat.
	 */
	if (!path->seen.is_soft_roce || path->rail.hop.local) {
		if (client->has_asked)
			call_witness(client);
		return send_request(client);
	}

	const enum cm_result result =
		pace_begin_send(path) ? send_fragile_request(client) : CM_NOT_SENT;

	pace_end_send(path, 2 * REQUEST_PAYLOAD);
	return result;
}

static enum cm_result take_event(struct cm_client *client)
{
	const struct ucma_event *event = &client->event;

	switch (event->type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return resolve_route(client);
	case RDMA_CM_EVENT_ADDR_ERROR:
		return event->status == -ETIMEDOUT
			       ? CM_NO_ADDRESS
			       : broken(client, "resolve the address", event->status);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return take_route(client);
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return CM_NO_PATH_RECORD;
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_ESTABLISHED:
		/* A positive status comes from the peer: it lacks the service, or rejects us. */
		client->rtt = pace_now() - *asked_at(client, event->id);
		return event->status >= 0 ? CM_REACHED : CM_WAITING;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return broken(client, "continue", -ENODEV);
	default:
		return CM_WAITING;
	}
}

bool cm_next_event(int channel, int64_t deadline, struct ucma_event *event)
{
	return pace_poll(channel, POLLIN, deadline) && ucma_get_event(channel, event) == 0;
}

enum cm_result cm_wait(struct cm_client *client, int64_t deadline)
{
	enum cm_result result = CM_WAITING;

	while (result == CM_WAITING && cm_next_event(client->channel, deadline, &client->event))
		result = take_event(client);
	return result;
}

struct ucma_params cm_params_of(const struct message *message)
{
	struct ucma_params params = { 0 };

	params.private_data_len = (uint8_t)message_write(message, params.private_data);
	return params;
}
