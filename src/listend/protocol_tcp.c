/* SPDX-License-Identifier: BSD-2-Clause */
/* Connections from TCP. */

#include "listend/handover.h"
#include "service/acceptor.h"
#include "util/fd.h"

static void take_connection(void *port, int socket, const struct sockaddr_storage *peer)
{
	struct wire_offer offer = { .ends = { .peer = *peer, .ibdev_index = -1, .port = -1 } };
	socklen_t length = sizeof(offer.ends.local);

	getsockname(socket, (struct sockaddr *)&offer.ends.local, &length);
	handover_arrive(port, &offer, socket);
}

static int open_socket(const struct sockaddr_storage *address, socklen_t length, int backlog)
{
	const int fd = socket(address->ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int on = 1;

	if (fd < 0)
		return negative_errno();
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	/* The address may come later. This option serves IPv6 sockets too. */
	setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on));
	if (address->ss_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on));
	if (bind(fd, (const struct sockaddr *)address, length) || listen(fd, backlog))
		return fd_fail(fd);
	return fd;
}

static int open_listen(struct listen_set *set, struct kernel_listen *listen,
		       const struct sockaddr_storage *address, socklen_t length)
{
	struct shared_port *port = set->owner;
	const int socket = open_socket(address, length, set->backlog);

	if (socket < 0) {
		holders_update(&port->holders, set, socket);
		return socket;
	}
	listen->pointer = acceptor_open(port->base, socket, take_connection, port);
	return listen->pointer ? 0 : -ENOMEM;
}

static void close_listen(struct listen_set *set __attribute__((unused)),
			 struct kernel_listen *listen)
{
	acceptor_close(listen->pointer);
}

static int wrap(struct shared_port *port __attribute__((unused)), const struct pending *pending)
{
	return wire_wrap_socket(pending->socket);
}

/* We have kept the socket, so the carrier's copy need only be destroyed. */
static int unwrap(struct shared_port *port __attribute__((unused)), const struct pending *pending)
{
	char byte;

	return recv(pending->carrier, &byte, 1, MSG_DONTWAIT) == 1 ? 0 : -EALREADY;
}

/* The close that follows resets the connection, which a client cannot take for an empty reply. */
static void reject(struct shared_port *port __attribute__((unused)), const struct pending *pending)
{
	const struct linger at_once = { .l_onoff = 1 };

	setsockopt(pending->socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

/* The plan of a TCP port never changes, so it needs no drain. */
const struct protocol_ops protocol_tcp = {
	{ open_listen, close_listen, NULL, port_advise }, wrap, unwrap, reject, NULL
};
