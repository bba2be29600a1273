/* SPDX-License-Identifier: BSD-2-Clause */
/* The messages between ping and ping --serve. rdma-mapctl-ping(8) documents their format. */
#ifndef PROBE_MESSAGE_H
#define PROBE_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MESSAGE_SIZE 32
/* The size of the server's buffer. It holds several full packets, even iWARP's jumbo frames. */
#define SCRATCH_SIZE 32768

enum message_kind {
	MESSAGE_HELLO = 1,   /* asks whether a server is there, before any connection */
	MESSAGE_WELCOME = 2, /* answers a hello */
	MESSAGE_REQUEST = 3, /* goes with a connect request */
	MESSAGE_GRANT = 4,   /* goes with the server's accept */
	MESSAGE_BUSY = 5,    /* goes with a reject: the server has no free session */
	MESSAGE_FAILED = 6,  /* goes with a reject: the server could not set up its end */
};

struct message {
	enum message_kind kind;
	/* A request sets these two, or leaves them 0 where they do not apply. */
	int32_t gid_type;
	int32_t path_mtu;
	/* A grant describes the server's buffer with these two. */
	uint32_t rkey;
	uint64_t address;
	/* MESSAGE_FAILED carries a positive errno. */
	int32_t error;
};

void message_write(const struct message *message, uint8_t bytes[MESSAGE_SIZE]);
/* Returns false unless @bytes starts with a valid message. Any further bytes are ignored. */
bool message_read(struct message *message, const uint8_t *bytes, size_t length);
/* True if @bytes starts with a valid message of this @kind. */
bool message_is(enum message_kind kind, const uint8_t *bytes, size_t length);

#endif
