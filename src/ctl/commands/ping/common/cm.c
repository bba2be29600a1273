/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/common/cm.h"

#include <rdma/rdma_cma.h>

#include "ctl/commands/ping/common/wait.h"
#include "snapshot/reason.h"
#include "util/fd.h"

static enum cm_result broken(struct cm_client *client, const char *action, int err)
{
	why_set(&client->path->why, REASON_NONE, "rdma_cm cannot %s: %s.", action, strerror(-err));
	return CM_BROKEN;
}

enum cm_result cm_open(struct cm_client *client)
{
	client->channel = ucma_open();
	if (client->channel >= 0)
		return CM_WAITING;
	why_set(&client->path->why, REASON_NONE,
		"Cannot open " UCMA_PATH ": %s. It needs the module rdma_ucm.",
		strerror(-client->channel));
	return CM_BROKEN;
}

void cm_close(struct cm_client *client)
{
	fd_close(client->channel);
}

static uint32_t milliseconds_until(int64_t deadline)
{
	return (uint32_t)(clock_until(deadline) / MILLISECOND) + 1;
}

/* rdma_cm chooses for itself where an address is on several ports. */
static enum cm_result check_binding(struct cm_client *client, uint32_t id)
{
	const struct rdmamap_answer *rail = &client->path->rail.answer;
	struct ucma_ends ends;
	const int err = ucma_query(client->channel, id, &ends);

	if (err)
		return broken(client, "tell its port", err);
	if (ends.ibdev_index == rail->ibdev_index && ends.port == rail->port)
		return CM_WAITING;
	why_set(&client->path->why, REASON_NONE, "rdma_cm binds %s to another port than %s:%d.",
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

	if (client->attempt_count == CM_MOST_ATTEMPTS)
		return CM_WAITING;

	int err = ucma_create(client->channel, client->service, &id);

	if (err)
		return broken(client, "make an id", err);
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

static enum cm_result resolve_route(struct cm_client *client)
{
	if (client->goal == CM_GOAL_ADDRESS)
		return CM_REACHED;

	const int err = ucma_resolve_route(client->channel, client->event.id,
					   milliseconds_until(client->deadline));

	if (err && path_is_infiniband(client->path))
		return CM_NO_PATH_RECORD;
	return err ? broken(client, "resolve the route", err) : CM_WAITING;
}

static enum cm_result ask(struct cm_client *client)
{
	if (client->goal == CM_GOAL_ROUTE)
		return CM_REACHED;
	*asked_at(client, client->event.id) = clock_now();
	client->has_asked = true;

	const int err = ucma_connect(client->channel, client->event.id, &client->question);

	return err ? broken(client, "send its request", err) : CM_WAITING;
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
		return ask(client);
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return CM_NO_PATH_RECORD;
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_ESTABLISHED:
		/* A positive status is the peer's own: it has no such service, or rejects. */
		client->rtt = clock_now() - *asked_at(client, event->id);
		return event->status >= 0 ? CM_REACHED : CM_WAITING;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return broken(client, "go on", -ENODEV);
	default:
		return CM_WAITING;
	}
}

bool cm_next_event(int channel, int64_t deadline, struct ucma_event *event)
{
	return wait_readable(channel, deadline) && ucma_get_event(channel, event) == 0;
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
	struct ucma_params params = { .private_data_len = MESSAGE_SIZE };

	message_write(message, params.private_data);
	return params;
}
