/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sends requests to rtnetlink and RDMA netlink. libnl provides the socket and the parser. Its
 * caches are not used, because they do not notice an interrupted dump.
 */
#ifndef KERNEL_NETLINK_H
#define KERNEL_NETLINK_H

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <stdbool.h>

/* The usual largest datagram of a dump. libnl peeks at each one, so a rare larger one fits too. */
#define NETLINK_DATAGRAM_SIZE 32768

/* Handles one message of a dump. Returns 0 or a negative errno. */
typedef int (*netlink_handler)(struct nlmsghdr *message, void *context);

void netlink_close(struct nl_sock **socket);

/* How a dump has gone so far. */
struct netlink_progress {
	size_t datagrams; /* received before the current one */
	size_t bytes;
	size_t size; /* of the current datagram */
	bool interrupted;
};

struct netlink_request {
	const void *body; /* the family's header */
	size_t body_size;
	struct netlink_progress *progress; /* if set, an interruption does not end the dump */
	uint32_t value;
	uint16_t attribute; /* the type of the attribute that carries value, or 0 */
	uint16_t type;
	bool single; /* ask for one reply instead of a dump */
};

/*
 * Runs one request, and opens *@socket first if it is NULL. -EAGAIN means that a change interrupted
 * the dump, so the handler's results cannot be trusted. If a failure leaves part of the reply
 * unread, the socket is closed.
 */
int netlink_dump(struct nl_sock **socket, int protocol, const struct netlink_request *request,
		 netlink_handler handler, void *context);

/* Handles one IPv4 or IPv6 object of an rtnetlink dump. The object is freed afterwards. */
typedef int (*netlink_object_handler)(struct nl_object *object, void *context);
int netlink_dump_objects(struct nl_sock **socket, const struct netlink_request *request,
			 netlink_object_handler handler, void *context);

/* Returns the value of an attribute of 1, 2 or 4 bytes, or @fallback if it is missing. */
int32_t netlink_number(const struct nlattr *attribute, int32_t fallback);
/* Copies the text of an attribute. @to is empty if @attribute is NULL. */
void netlink_text(char *to, size_t size, const struct nlattr *attribute);
#define NETLINK_TEXT(to, attribute) netlink_text(to, sizeof(to), attribute)

#endif
