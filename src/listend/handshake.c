/* SPDX-License-Identifier: BSD-2-Clause */
#include "listend/handshake.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "listend/handover.h"
#include "listend/port_report.h"
#include "util/clock.h"
#include "util/log.h"

#define VISIT_LIMIT (5 * SECOND)

struct visitor {
	struct reception *reception;
	int socket; /* -1 once a port has it */
	struct ucred who;
	int64_t deadline;
	struct event *event;
	struct buffer report;
	size_t sent;
	LIST_ENTRY(visitor) link;
};

static void dismiss(struct visitor *visitor)
{
	LIST_REMOVE(visitor, link);
	if (visitor->event)
		event_free(visitor->event);
	if (visitor->socket >= 0)
		close(visitor->socket);
	buffer_free(&visitor->report);
	free(visitor);
}

__attribute__((format(printf, 3, 4))) static void send_verdict(const struct visitor *visitor,
							       int status, const char *format, ...)
{
	struct wire_verdict verdict = { .type = WIRE_VERDICT, .status = status };
	struct reception *reception = visitor->reception;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(verdict.message, sizeof(verdict.message), format, arguments);
	va_end(arguments);
	wire_send(visitor->socket, &verdict, sizeof(verdict), -1);
	/* Anyone may connect, so refusals must not be able to fill the log. */
	if (!status || clock_now() < reception->next_complaint)
		return;
	reception->next_complaint = clock_now() + 10 * SECOND;
	log_print(LOG_WARNING, "Refused process %d: %s", visitor->who.pid, verdict.message);
}

static bool lists_group(const struct declaration *declared, gid_t group)
{
	for (size_t i = 0; i < declared->groups.count; i++)
		if (declared->groups.items[i] == group)
			return true;
	return false;
}

static bool in_listed_group(const struct visitor *visitor, const struct declaration *declared)
{
	bool found = lists_group(declared, visitor->who.gid);
	socklen_t size = 0;

	getsockopt(visitor->socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);

	gid_t *groups = size ? malloc(size) : NULL;

	if (groups && !getsockopt(visitor->socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size))
		for (size_t i = 0; i < size / sizeof(*groups); i++)
			found |= lists_group(declared, groups[i]);
	free(groups);
	return found;
}

static bool may_join(const struct visitor *visitor, const struct declaration *declared)
{
	const uid_t user = visitor->who.uid;

	for (size_t i = 0; i < declared->users.count; i++)
		if (declared->users.items[i] == user)
			return true;
	return user == 0 || user == geteuid() || in_listed_group(visitor, declared);
}

static struct shared_port *find_port(const struct visitor *visitor, const struct wire_join *join)
{
	const struct reception *reception = visitor->reception;

	for (size_t i = 0; i < reception->port_count; i++) {
		const struct declaration *declared = reception->ports[i].declared;

		if (declared->port != join->port)
			continue;
		if (declared->protocol == join->protocol)
			return &reception->ports[i];
		send_verdict(visitor, -ENOENT, "rdma-listend shares port %d for %s, not for %s.",
			     join->port, declaration_protocol_name(declared->protocol),
			     declaration_protocol_name(join->protocol));
		return NULL;
	}
	send_verdict(visitor, -ENOENT,
		     "rdma-listend does not share port %d. Declare it in rdma-listend.conf.",
		     join->port);
	return NULL;
}

static void take_join(struct visitor *visitor, const struct wire_join *join)
{
	struct shared_port *port = find_port(visitor, join);

	if (!port)
		return;
	if (!may_join(visitor, port->declared)) {
		send_verdict(visitor, -EACCES,
			     "User %u may not join port %d. Add it to \"users\" or \"groups\" in "
			     "rdma-listend.conf.",
			     visitor->who.uid, join->port);
		return;
	}

	const int err = shared_port_join(port, visitor->socket, &visitor->who, &join->selector);

	if (err == -EUSERS)
		send_verdict(visitor, err, "Port %d has %d workers, which is the most.", join->port,
			     SHARED_PORT_MAX_WORKERS);
	else if (err)
		send_verdict(visitor, err, "rdma-listend is out of memory.");
	if (err)
		return;
	send_verdict(visitor, 0, "Joined port %d.", join->port);
	visitor->socket = -1;
	handover_run(port);
}

/* The functions below return what to wait for: EV_READ, EV_WRITE, or 0 if the visit is over. */

static short send_report(struct visitor *visitor)
{
	while (visitor->sent < visitor->report.length) {
		const size_t size = MIN(visitor->report.length - visitor->sent, WIRE_TEXT_PACKET);
		const int err =
			wire_send(visitor->socket, visitor->report.data + visitor->sent, size, -1);

		if (err)
			return err == -EAGAIN ? EV_WRITE : 0;
		visitor->sent += size;
	}
	return 0;
}

static short start_report(struct visitor *visitor)
{
	port_report_write(&visitor->report, visitor->reception->ports,
			  visitor->reception->port_count);
	if (visitor->report.failed) {
		send_verdict(visitor, -ENOMEM, "rdma-listend is out of memory.");
		return 0;
	}
	send_verdict(visitor, 0, "The report follows.");
	return send_report(visitor);
}

static short read_question(struct visitor *visitor)
{
	union wire_message message;
	const int err = wire_receive(visitor->socket, &message, NULL);

	if (err == -EAGAIN || err == -EPIPE)
		return err == -EAGAIN ? EV_READ : 0;
	if (err || (message.type != WIRE_JOIN && message.type != WIRE_STATUS))
		send_verdict(visitor, -EBADMSG,
			     "That is not a message of rdma-listend's protocol.");
	else if (message.status.version != WIRE_VERSION)
		send_verdict(visitor, -EPROTONOSUPPORT,
			     "rdma-listend speaks version %d of its protocol, not %u. Upgrade and "
			     "restart it.",
			     WIRE_VERSION, message.status.version);
	else if (message.type == WIRE_JOIN)
		take_join(visitor, &message.join);
	else
		return start_report(visitor);
	return 0;
}

static void serve(evutil_socket_t socket, short what, void *context)
{
	struct visitor *visitor = context;
	const int64_t left = visitor->deadline - clock_now();
	const struct timeval timeout = clock_timeval(left);
	short wanted = 0;

	if (what & (EV_READ | EV_WRITE))
		wanted = visitor->report.length ? send_report(visitor) : read_question(visitor);
	if (visitor->event)
		event_free(visitor->event);
	visitor->event = wanted && left > 0 ? event_new(visitor->reception->base, socket, wanted,
							serve, visitor)
					    : NULL;
	if (!visitor->event || event_add(visitor->event, &timeout))
		dismiss(visitor);
}

static uint32_t count_visits(const struct reception *reception, uid_t user)
{
	const struct visitor *visitor;
	uint32_t count = 0;

	LIST_FOREACH(visitor, &reception->visitors, link)
		count += visitor->who.uid == user;
	return count;
}

void reception_admit(void *context, int socket,
		     const struct sockaddr_storage *peer __attribute__((unused)))
{
	struct reception *reception = context;
	struct visitor *visitor = calloc(1, sizeof(*visitor));
	socklen_t size = sizeof(visitor->who);

	if (!visitor || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &visitor->who, &size)) {
		free(visitor);
		close(socket);
		return;
	}
	visitor->reception = reception;
	visitor->socket = socket;
	visitor->deadline = clock_now() + VISIT_LIMIT;
	LIST_INSERT_HEAD(&reception->visitors, visitor, link);
	if (count_visits(reception, visitor->who.uid) <= RECEPTION_MAX_PER_USER) {
		serve(socket, EV_READ, visitor);
		return;
	}
	send_verdict(
		visitor, -EUSERS,
		"User %u has %d connections to rdma-listend that have joined no port, which is "
		"the most.",
		visitor->who.uid, RECEPTION_MAX_PER_USER);
	dismiss(visitor);
}

void reception_close(struct reception *reception)
{
	for (struct visitor *visitor = LIST_FIRST(&reception->visitors), *next; visitor;
	     visitor = next) {
		next = LIST_NEXT(visitor, link);
		dismiss(visitor);
	}
}
