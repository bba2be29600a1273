/* SPDX-License-Identifier: BSD-2-Clause */
/* Sends one rtnetlink request and parses its reply. It needs only libc, as the libraries do. */
#ifndef KERNEL_RTNL_H
#define KERNEL_RTNL_H

#include <linux/rtnetlink.h>
#include <stddef.h>
#include <stdint.h>

struct rtnl {
	int fd;
	uint32_t sequence;
};

struct rtnl_request {
	union {
		struct nlmsghdr header;
		uint8_t bytes[256];
	};
};

struct rtnl_reply {
	union {
		struct nlmsghdr header;
		uint8_t bytes[8192];
	};
};

/* A run of attributes, or one attribute's payload. @data is NULL if there is no such attribute. */
struct rtnl_span {
	const uint8_t *data;
	size_t length;
};

int rtnl_open(struct rtnl *rtnl);
void rtnl_close(struct rtnl *rtnl);

/* Returns a non-blocking socket that is subscribed to @groups, or a negative errno. */
int rtnl_subscribe(int protocol, uint32_t groups);

/* @body is the family's header, such as struct rtmsg. */
void rtnl_request_start(struct rtnl_request *request, uint16_t type, const void *body, size_t size);
void rtnl_request_add(struct rtnl_request *request, uint16_t type, const void *data, size_t size);

/* Sends @request. Returns 0 or a negative errno. The reply's body has at least @body_size bytes. */
int rtnl_ask(struct rtnl *rtnl, struct rtnl_request *request, struct rtnl_reply *reply,
	     size_t body_size);

/* Returns the attributes that follow a reply's body. */
struct rtnl_span rtnl_attributes(const struct rtnl_reply *reply, size_t body_size);
/* Takes the first attribute off @attributes; its type goes to @type. */
struct rtnl_span rtnl_next(struct rtnl_span *attributes, uint16_t *type);
struct rtnl_span rtnl_find(struct rtnl_span attributes, uint16_t type);
/* Copies an attribute and returns its length. Returns 0 if it is missing or does not fit. */
uint32_t rtnl_copy(struct rtnl_span attributes, uint16_t type, void *to, size_t size);
uint32_t rtnl_find_u32(struct rtnl_span attributes, uint16_t type, uint32_t fallback);

#endif
