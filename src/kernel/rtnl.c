/* SPDX-License-Identifier: BSD-2-Clause */
/* Sends one rtnetlink request and parses its reply, using only libc. */
#include "kernel/rtnl.h"

#include <assert.h>
#include <string.h>
#include <sys/socket.h>

#include "util/fd.h"

#define RECEIVE_BUFFER (1 << 20)

int rtnl_open(struct rtnl *rtnl)
{
	rtnl->sequence = 0;
	rtnl->fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	return rtnl->fd < 0 ? negative_errno() : 0;
}

void rtnl_close(struct rtnl *rtnl)
{
	fd_close(rtnl->fd);
	rtnl->fd = -1;
}

int rtnl_subscribe(int protocol, uint32_t groups)
{
	const struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = groups };
	const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);
	const int size = RECEIVE_BUFFER;

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)))
		return fd_fail(fd);
	setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
	return fd;
}

static void append(struct rtnl_request *request, const void *data, size_t size)
{
	const size_t start = request->header.nlmsg_len;

	assert(start + NLMSG_ALIGN(size) <= sizeof(request->bytes));
	memset(request->bytes + start, 0, NLMSG_ALIGN(size));
	memcpy(request->bytes + start, data, size);
	request->header.nlmsg_len += (uint32_t)NLMSG_ALIGN(size);
}

void rtnl_request_start(struct rtnl_request *request, uint16_t type, const void *body, size_t size)
{
	request->header = (struct nlmsghdr){ .nlmsg_len = NLMSG_HDRLEN,
					     .nlmsg_type = type,
					     .nlmsg_flags = NLM_F_REQUEST };
	append(request, body, size);
}

void rtnl_request_add(struct rtnl_request *request, uint16_t type, const void *data, size_t size)
{
	const struct rtattr attribute = { .rta_len = (uint16_t)RTA_LENGTH(size), .rta_type = type };

	append(request, &attribute, sizeof(attribute));
	append(request, data, size);
}

static int check_reply(const struct rtnl_reply *reply, size_t received, size_t body_size)
{
	if (received > sizeof(reply->bytes) || reply->header.nlmsg_len > received)
		return -EMSGSIZE;
	if (reply->header.nlmsg_type == NLMSG_ERROR) {
		int32_t code;

		memcpy(&code, reply->bytes + NLMSG_HDRLEN, sizeof(code));
		return code < 0 ? code : -EPROTO;
	}
	return reply->header.nlmsg_len < NLMSG_SPACE(body_size) ? -EPROTO : 0;
}

int rtnl_ask(struct rtnl *rtnl, struct rtnl_request *request, struct rtnl_reply *reply,
	     size_t body_size)
{
	request->header.nlmsg_seq = ++rtnl->sequence;
	if (send(rtnl->fd, request->bytes, request->header.nlmsg_len, MSG_NOSIGNAL) < 0)
		return negative_errno();
	for (;;) {
		/* The kernel answers inside send(), so there is never anything to wait for. */
		const ssize_t received = recv(rtnl->fd, reply->bytes, sizeof(reply->bytes),
					      MSG_DONTWAIT | MSG_TRUNC);

		if (received < 0)
			return negative_errno();
		if ((size_t)received >= NLMSG_LENGTH(sizeof(int32_t)) &&
		    reply->header.nlmsg_seq == rtnl->sequence)
			return check_reply(reply, (size_t)received, body_size);
	}
}

struct rtnl_span rtnl_attributes(const struct rtnl_reply *reply, size_t body_size)
{
	return (struct rtnl_span){ reply->bytes + NLMSG_SPACE(body_size),
				   reply->header.nlmsg_len - NLMSG_SPACE(body_size) };
}

struct rtnl_span rtnl_next(struct rtnl_span *attributes, uint16_t *type)
{
	struct rtattr attribute;

	if (!attributes->data || attributes->length < sizeof(attribute))
		return (struct rtnl_span){ 0 };
	memcpy(&attribute, attributes->data, sizeof(attribute));
	if (attribute.rta_len < sizeof(attribute) || attribute.rta_len > attributes->length)
		return (struct rtnl_span){ 0 };

	const struct rtnl_span payload = { attributes->data + sizeof(attribute),
					   attribute.rta_len - sizeof(attribute) };
	const size_t aligned = RTA_ALIGN(attribute.rta_len);
	const size_t step = aligned < attributes->length ? aligned : attributes->length;

	*type = (uint16_t)(attribute.rta_type & NLA_TYPE_MASK);
	attributes->data += step;
	attributes->length -= step;
	return payload;
}

struct rtnl_span rtnl_find(struct rtnl_span attributes, uint16_t type)
{
	for (;;) {
		uint16_t found = 0;
		const struct rtnl_span payload = rtnl_next(&attributes, &found);

		if (!payload.data || found == type)
			return payload;
	}
}

uint32_t rtnl_copy(struct rtnl_span attributes, uint16_t type, void *to, size_t size)
{
	const struct rtnl_span found = rtnl_find(attributes, type);

	if (!found.data || found.length > size)
		return 0;
	memcpy(to, found.data, found.length);
	return (uint32_t)found.length;
}

uint32_t rtnl_find_u32(struct rtnl_span attributes, uint16_t type, uint32_t fallback)
{
	uint32_t value = 0;

	return rtnl_copy(attributes, type, &value, sizeof(value)) == sizeof(value) ? value
										   : fallback;
}
