/* SPDX-License-Identifier: BSD-2-Clause */
/* Sends netlink requests with libnl, and passes each message of the reply to a handler. */
#include "kernel/netlink.h"

#include <stdlib.h>
#include <string.h>

#include "util/error.h"

static int netlink_open(struct nl_sock **socket, int protocol)
{
	if (*socket)
		return 0;
	*socket = nl_socket_alloc();
	if (!*socket)
		return -ENOMEM;
	errno = 0;
	if (nl_connect(*socket, protocol) < 0) {
		const int err = negative_errno();

		netlink_close(socket);
		return err;
	}
	nl_socket_disable_auto_ack(*socket);
	nl_socket_set_msg_buf_size(*socket, NETLINK_DATAGRAM_SIZE);
	nl_socket_enable_msg_peek(*socket);
	/* With strict checking, the kernel limits a dump to the ifindex in the request. */
	if (protocol == NETLINK_ROUTE)
		setsockopt(nl_socket_get_fd(*socket), SOL_NETLINK, NETLINK_GET_STRICT_CHK,
			   &(int){ 1 }, sizeof(int));
	return 0;
}

void netlink_close(struct nl_sock **socket)
{
	nl_socket_free(*socket);
	*socket = NULL;
}

static int send_request(struct nl_sock *socket, const struct netlink_request *request)
{
	struct nl_msg *message = nlmsg_alloc_simple(
		request->type, NLM_F_REQUEST | (request->single ? 0 : NLM_F_DUMP));
	int err = message ? 0 : -ENOMEM;

	if (!err && request->body_size &&
	    nlmsg_append(message, (void *)request->body, request->body_size, NLMSG_ALIGNTO) < 0)
		err = -ENOMEM;
	if (!err && request->attribute &&
	    nla_put_u32(message, request->attribute, request->value) < 0)
		err = -ENOMEM;
	if (!err && nl_send_auto(socket, message) < 0)
		err = negative_errno();
	nlmsg_free(message);
	return err;
}

/* Both NLMSG_ERROR and NLMSG_DONE begin with an error code. */
static int final_status(const struct nlmsghdr *message)
{
	int32_t code = 0;

	if (nlmsg_datalen(message) >= (int)sizeof(code))
		memcpy(&code, nlmsg_data(message), sizeof(code));
	return code < 0 ? code : 0;
}

static int receive_datagram(struct nl_sock *socket, const struct netlink_request *request,
			    netlink_handler handler, void *context, bool *done)
{
	struct netlink_progress *progress = request->progress;
	struct sockaddr_nl sender = { 0 };
	unsigned char *data = NULL;
	int length = nl_recv(socket, &sender, &data, NULL);
	int err = length > 0 ? 0 : negative_errno();

	if (progress && !err) {
		progress->size = (size_t)length;
		progress->bytes += progress->size;
	}
	for (struct nlmsghdr *message = (struct nlmsghdr *)data;
	     !err && !*done && !sender.nl_pid && nlmsg_ok(message, length);
	     message = nlmsg_next(message, &length)) {
		const bool final =
			message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR;
		const bool interrupted = message->nlmsg_flags & NLM_F_DUMP_INTR;

		*done = final || request->single;
		if (progress)
			progress->interrupted |= interrupted;
		if (interrupted && !progress)
			err = -EAGAIN;
		else
			err = final ? final_status(message) : handler(message, context);
	}
	if (progress)
		progress->datagrams++;
	free(data);
	return err;
}

int netlink_dump(struct nl_sock **socket, int protocol, const struct netlink_request *request,
		 netlink_handler handler, void *context)
{
	bool done = false;
	int err = netlink_open(socket, protocol);

	if (!err)
		err = send_request(*socket, request);
	while (!err && !done)
		err = receive_datagram(*socket, request, handler, context, &done);
	if (!done)
		netlink_close(socket);
	return err;
}

struct object_reader {
	netlink_object_handler handler;
	void *context;
	int err;
};

static void take_object(struct nl_object *object, void *context)
{
	struct object_reader *reader = context;

	reader->err = reader->handler(object, reader->context);
}

static int parse_object(struct nlmsghdr *header, void *context)
{
	struct object_reader *reader = context;
	const struct rtgenmsg *body = nlmsg_data(header);

	if (body->rtgen_family != AF_INET && body->rtgen_family != AF_INET6)
		return 0;

	struct nl_msg *message = nlmsg_convert(header);

	if (!message)
		return -ENOMEM;
	nlmsg_set_proto(message, NETLINK_ROUTE);

	const int err = nl_msg_parse(message, take_object, reader);

	nlmsg_free(message);
	if (err < 0)
		return err == -NLE_NOMEM ? -ENOMEM : -EPROTO;
	return reader->err;
}

int netlink_dump_objects(struct nl_sock **socket, const struct netlink_request *request,
			 netlink_object_handler handler, void *context)
{
	return netlink_dump(socket, NETLINK_ROUTE, request, parse_object,
			    &(struct object_reader){ handler, context, 0 });
}

int32_t netlink_number(const struct nlattr *attribute, int32_t fallback)
{
	switch (attribute ? nla_len(attribute) : 0) {
	case sizeof(uint8_t):
		return nla_get_u8(attribute);
	case sizeof(uint16_t):
		return nla_get_u16(attribute);
	case sizeof(uint32_t):
		return nla_get_u32(attribute) > INT32_MAX ? INT32_MAX
							  : (int32_t)nla_get_u32(attribute);
	default:
		return fallback;
	}
}

void netlink_text(char *to, size_t size, const struct nlattr *attribute)
{
	memset(to, 0, size);
	if (attribute)
		nla_strlcpy(to, attribute, size);
}
