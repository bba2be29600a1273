/* SPDX-License-Identifier: BSD-2-Clause */
/* Requests to rtnetlink and RDMA netlink. libnl is the socket and the parser; its caches miss
 * interrupted dumps. */
#ifndef KERNEL_NETLINK_H
#define KERNEL_NETLINK_H

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <stdbool.h>

/* The most that the kernel puts in one datagram of a dump; libnl peeks for the rare larger one. */
#define NETLINK_DATAGRAM_SIZE 32768

/* Takes one message of a dump. Returns 0 or a negative errno. */
typedef int (*netlink_handler)(struct nlmsghdr *message, void *context);

void netlink_close(struct nl_sock **socket);

/* How a dump has gone so far. */
struct netlink_progress {
	size_t datagrams; /* before the present one */
	size_t bytes;
	bool interrupted;
};

struct netlink_request {
	const void *body; /* the family's header */
	size_t body_size;
	struct netlink_progress *progress; /* if set, an interruption does not end the dump */
	uint32_t value;
	uint16_t attribute; /* of value; 0 for none */
	uint16_t type;
	bool single; /* no dump, but a question with one answer */
};

/*
 * Runs one request. -EAGAIN means that a change interrupted it, and what the handler got is not to
 * be trusted. If a failure leaves part of the reply unread, the socket is closed.
 */
int netlink_dump(struct nl_sock **socket, int protocol, const struct netlink_request *request,
		 netlink_handler handler, void *context);

/* The IPv4 and IPv6 objects of an rtnetlink dump. Each lives until @handler returns. */
typedef int (*netlink_object_handler)(struct nl_object *object, void *context);
int netlink_dump_objects(struct nl_sock **socket, const struct netlink_request *request,
			 netlink_object_handler handler, void *context);

/* The value of an attribute of 1, 2 or 4 bytes, or @fallback if there is no such attribute. */
int32_t netlink_number(const struct nlattr *attribute, int32_t fallback);
/* Empty if there is no such attribute. */
void netlink_text(char *to, size_t size, const struct nlattr *attribute);
#define NETLINK_TEXT(to, attribute) netlink_text(to, sizeof(to), attribute)

#endif
