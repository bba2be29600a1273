/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Answers a client's first message: it lets a worker join a port, or sends the report on all ports.
 */
#include "listend/handshake.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "listen/selector.h"
#include "listend/handover.h"
#include "listend/port.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/json_writer.h"
#include "util/log.h"

#define HANDSHAKE_TIMEOUT (5 * SECOND)

/* The report. */

static const struct rdmamap_answer *answer_behind(const struct shared_port *port,
						  const struct kernel_listen *listen)
{
	const int32_t scope = listen->item.target.scope;

	LOOKUP_FOR_EACH(answer, map_copy_rows(&port->planner->copy),
			LOOKUP_OF_ADDRESS(&listen->item.target.address))
		if (listen->ibdev_index >= 0 && answer->ibdev_index == listen->ibdev_index &&
		    (!scope || answer->ifindex == scope))
			return answer;
	return NULL;
}

static void write_listen(struct json_writer *json, const struct listen_set *set,
			 const struct kernel_listen *listen)
{
	const struct rdmamap_answer *answer = answer_behind(set->owner, listen);
	char room[PLANNER_ADVICE_SIZE];

	json_begin_object(json, NULL);
	json_add_text(json, "address", IP_TEXT(&listen->item.target.address));
	json_add_optional_text(json, "netdev", answer ? answer->netdev : "");
	json_add_optional_text(json, "device", answer ? answer->device : "");
	if (listen->status)
		json_add_text(json, "state", listen->item.usable ? "failed" : "waiting");
	else
		json_add_text(json, "state", "listening");
	json_add_optional_text(json, "message",
			       listen->status ? port_advise(set, listen, room) : "");
	json_end_object(json);
}

static void write_worker(struct json_writer *json, const struct worker *worker)
{
	const struct wire_selector *selector = &worker->selector;
	char subnet[WIRE_SUBNET_SIZE];

	json_begin_object(json, NULL);
	json_add_number(json, "pid", worker->who.pid);
	json_add_number(json, "uid", worker->who.uid);
	json_add_optional_text(json, "device", selector->device);
	json_add_optional_number(json, "device_port",
				 selector->device_port ? selector->device_port : -1);
	json_add_optional_text(json, "netdev", selector->netdev);
	json_add_optional_text(json, "subnet", wire_selector_subnet(selector, subnet));
	json_add_text(json, "state", worker->stalled ? "stalled" : "ready");
	json_add_number(json, "handed_over", (int64_t)worker->handed_over);
	json_end_object(json);
}

static void write_counts(struct json_writer *json, const struct shared_port *port)
{
	static const char *const names[REJECTIONS] = {
		[REJECTED_NO_WORKER] = "no-worker",
		[REJECTED_QUEUE_FULL] = "queue-full",
		[REJECTED_FAILED] = "failed",
	};
	uint64_t rejected = 0;

	for (size_t i = 0; i < REJECTIONS; i++)
		rejected += port->rejected[i];
	json_add_number(json, "handed_over", (int64_t)port->handed_over);
	json_add_number(json, "queued", (int64_t)port->queued);
	json_add_number(json, "waiting", port->queue_length);
	json_add_number(json, "reassigned", (int64_t)port->reassigned);
	json_add_number(json, "rejected", (int64_t)rejected);
	json_begin_object(json, "rejections");
	for (size_t i = 0; i < REJECTIONS; i++)
		json_add_number(json, names[i], (int64_t)port->rejected[i]);
	json_end_object(json);
}

static void write_port(struct json_writer *json, const struct shared_port *port)
{
	const struct worker *worker;

	json_begin_object(json, NULL);
	json_add_text(json, "name", port->declared->name);
	json_add_text(json, "protocol", declaration_protocol_name(port->declared->protocol));
	json_add_number(json, "port", port->declared->port);
	json_add_number(json, "backlog", port->declared->backlog);
	json_add_number(json, "wait", port->declared->wait);
	write_counts(json, port);
	json_begin_array(json, "listens");
	for (size_t i = 0; i < port->set_count; i++)
		ARRAY_FOR_EACH(listen, port->sets[i].listens)
			write_listen(json, &port->sets[i], listen);
	json_end_array(json);
	json_begin_array(json, "workers");
	TAILQ_FOREACH(worker, &port->workers, link)
		write_worker(json, worker);
	json_end_array(json);
	json_end_object(json);
}

/* Writes the state of the ports as the JSON that rdma-mapctl-listeners(8) describes. */
static void port_report_write(struct buffer *out, const struct shared_port *ports, size_t count)
{
	struct json_writer json = { .buffer = out, .indent_depth = 4 };

	json_begin_object(&json, NULL);
	json_begin_array(&json, "ports");
	for (size_t i = 0; i < count; i++)
		write_port(&json, &ports[i]);
	json_end_array(&json);
	json_end_object(&json);
}

/* The clients. */

struct handshake {
	struct handshakes *handshakes;
	int socket; /* -1 once the client has joined a port, which then owns the socket */
	struct ucred who;
	int64_t deadline;
	bool only_asks;
	struct event *event;
	struct buffer report;
	size_t sent;
	LIST_ENTRY(handshake) link;
};

static void drop_client(struct handshake *client)
{
	LIST_REMOVE(client, link);
	if (client->event)
		event_free(client->event);
	fd_close(client->socket);
	buffer_free(&client->report);
	free(client);
}

__attribute__((format(printf, 3, 4))) static void send_verdict(const struct handshake *client,
							       int status, const char *format, ...)
{
	struct wire_verdict verdict = { .type = WIRE_VERDICT, .status = status };
	struct handshakes *handshakes = client->handshakes;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(verdict.message, sizeof(verdict.message), format, arguments);
	va_end(arguments);
	wire_send(client->socket, &verdict, sizeof(verdict), -1);
	/* Anyone may connect, so refusals must not be able to fill the log. */
	if (status && !client->only_asks && log_is_due(&handshakes->next_warning))
		log_print(LOG_WARNING, "Refused process %d: %s", client->who.pid, verdict.message);
}

static bool lists(const id_list *ids, uint32_t id)
{
	ARRAY_FOR_EACH(each, *ids)
		if (*each == id)
			return true;
	return false;
}

static bool in_listed_group(const struct handshake *client, const struct declaration *declared)
{
	bool found = lists(&declared->groups, client->who.gid);
	socklen_t size = 0;

	getsockopt(client->socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);

	gid_t *groups = size ? malloc(size) : NULL;

	if (groups && !getsockopt(client->socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size))
		for (size_t i = 0; i < size / sizeof(*groups); i++)
			found |= lists(&declared->groups, groups[i]);
	free(groups);
	return found;
}

static bool may_join(const struct handshake *client, const struct declaration *declared)
{
	const uid_t user = client->who.uid;

	return user == 0 || user == geteuid() || lists(&declared->users, user) ||
	       in_listed_group(client, declared);
}

static struct shared_port *find_port(const struct handshake *client, const struct wire_join *join)
{
	const struct handshakes *handshakes = client->handshakes;

	for (size_t i = 0; i < handshakes->port_count; i++) {
		const struct declaration *declared = handshakes->ports[i].declared;

		if (declared->port != join->port)
			continue;
		if (declared->protocol == join->protocol)
			return &handshakes->ports[i];
		send_verdict(client, -ENOENT, "rdma-listend shares port %d for %s, not for %s.",
			     join->port, declaration_protocol_name(declared->protocol),
			     declaration_protocol_name(join->protocol));
		return NULL;
	}
	send_verdict(client, -ENOENT,
		     "rdma-listend does not share port %d. Declare it in rdma-listend.conf.",
		     join->port);
	return NULL;
}

static bool has_address(const struct declaration *declared, const struct ip_address *address)
{
	ARRAY_FOR_EACH(each, declared->addresses)
		if (plan_overlaps(each, &(const struct plan_target){ .address = *address }))
			return true;
	return false;
}

static void take_join(struct handshake *client, const struct wire_join *join)
{
	client->only_asks = join->flags & WIRE_JOIN_ASK;

	struct shared_port *port = find_port(client, join);

	if (!port)
		return;
	if (!has_address(port->declared, &join->bound)) {
		send_verdict(
			client, -ENOENT,
			"rdma-listend does not share port %d on %s. Add that to \"address\" in "
			"rdma-listend.conf.",
			join->port, IP_TEXT(&join->bound));
		return;
	}
	if (!may_join(client, port->declared)) {
		send_verdict(client, -EACCES,
			     "User %u may not join port %d. Add it to \"users\" or \"groups\" in "
			     "rdma-listend.conf.",
			     client->who.uid, join->port);
		return;
	}
	if (client->only_asks) {
		send_verdict(client, 0, "Port %d is shared.", join->port);
		return;
	}

	const int err = shared_port_join(port, client->socket, &client->who, join);

	if (err == -EUSERS)
		send_verdict(client, err, "Port %d already has %d workers, which is the limit.",
			     join->port, SHARED_PORT_MAX_WORKERS);
	else if (err)
		send_verdict(client, err, "rdma-listend is out of memory.");
	if (err)
		return;
	send_verdict(client, 0, "Joined port %d.", join->port);
	client->socket = -1;
	handover_run(port);
}

static void refuse_other_release(const struct handshake *client, uint32_t version)
{
	const bool is_older = version < WIRE_VERSION;

	send_verdict(client, -EPROTONOSUPPORT,
		     "Process %d is from %s release than rdma-listend: it speaks version %u of the "
		     "worker protocol, not version %d. Upgrade and restart %s.",
		     client->who.pid, is_older ? "an older" : "a newer", version, WIRE_VERSION,
		     is_older ? "that process" : "rdma-listend");
}

/* The functions below return what to wait for: EV_READ, EV_WRITE, or 0 if the handshake is over. */

static short send_report(struct handshake *client)
{
	while (client->sent < client->report.length) {
		const size_t size = MIN(client->report.length - client->sent, WIRE_TEXT_PACKET);
		const int err =
			wire_send(client->socket, client->report.data + client->sent, size, -1);

		if (err)
			return err == -EAGAIN ? EV_WRITE : 0;
		client->sent += size;
	}
	return 0;
}

static short start_report(struct handshake *client)
{
	for (size_t i = 0; i < client->handshakes->port_count; i++)
		handover_settle(&client->handshakes->ports[i]);
	port_report_write(&client->report, client->handshakes->ports,
			  client->handshakes->port_count);
	if (client->report.failed) {
		send_verdict(client, -ENOMEM, "rdma-listend is out of memory.");
		return 0;
	}
	send_verdict(client, 0, "The report follows.");
	return send_report(client);
}

static short read_question(struct handshake *client)
{
	union wire_message message;
	const int err = wire_receive(client->socket, &message, NULL);

	if (err == -EAGAIN || err == -EPIPE)
		return err == -EAGAIN ? EV_READ : 0;
	if (err == -EPROTONOSUPPORT)
		refuse_other_release(client, message.status.version);
	else if (err || (message.type != WIRE_JOIN && message.type != WIRE_STATUS))
		send_verdict(client, -EBADMSG, "That is not a message of rdma-listend's protocol.");
	else if (message.type == WIRE_JOIN)
		take_join(client, &message.join);
	else
		return start_report(client);
	return 0;
}

static void serve(evutil_socket_t socket, short what, void *context)
{
	struct handshake *client = context;
	const int64_t left = client->deadline - clock_now();
	const struct timeval timeout = clock_timeval(left);
	short wanted = 0;

	if (what & (EV_READ | EV_WRITE))
		wanted = client->report.length ? send_report(client) : read_question(client);
	if (client->event)
		event_free(client->event);
	client->event = wanted && left > 0
				? event_new(client->handshakes->base, socket, wanted, serve, client)
				: NULL;
	if (!client->event || event_add(client->event, &timeout))
		drop_client(client);
}

static uint32_t count_clients(const struct handshakes *handshakes, uid_t user)
{
	const struct handshake *client;
	uint32_t count = 0;

	LIST_FOREACH(client, &handshakes->clients, link)
		count += client->who.uid == user;
	return count;
}

void handshakes_admit(void *context, int socket,
		      const struct sockaddr_storage *peer __attribute__((unused)))
{
	struct handshakes *handshakes = context;
	struct handshake *client = calloc(1, sizeof(*client));
	socklen_t size = sizeof(client->who);

	if (!client || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &client->who, &size)) {
		free(client);
		close(socket);
		return;
	}
	client->handshakes = handshakes;
	client->socket = socket;
	client->deadline = clock_now() + HANDSHAKE_TIMEOUT;
	LIST_INSERT_HEAD(&handshakes->clients, client, link);
	if (count_clients(handshakes, client->who.uid) <= HANDSHAKES_MAX_PER_USER) {
		serve(socket, EV_READ, client);
		return;
	}
	send_verdict(
		client, -EUSERS,
		"User %u has %d connections to rdma-listend that have joined no port, which is "
		"the most.",
		client->who.uid, HANDSHAKES_MAX_PER_USER);
	drop_client(client);
}

void handshakes_close(struct handshakes *handshakes)
{
	for (struct handshake *client = LIST_FIRST(&handshakes->clients), *next; client;
	     client = next) {
		next = LIST_NEXT(client, link);
		drop_client(client);
	}
}
