/* SPDX-License-Identifier: BSD-2-Clause */
/* What ping and ping --serve say to each other. rdma-mapctl-ping(8) has the format. */
#ifndef CTL_COMMANDS_PING_COMMON_MESSAGE_H
#define CTL_COMMANDS_PING_COMMON_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MESSAGE_SIZE 32
/* Several full packets, also of iWARP in jumbo frames. */
#define SCRATCH_SIZE 32768

enum message_kind {
	MESSAGE_HELLO = 1,   /* is ping --serve there? It comes before any connection */
	MESSAGE_WELCOME = 2, /* it is */
	MESSAGE_REQUEST = 3, /* with a connect request */
	MESSAGE_GRANT = 4,   /* with its accept */
	MESSAGE_BUSY = 5,    /* with its reject */
	MESSAGE_FAILED = 6,  /* the same */
};

struct message {
	enum message_kind kind;
	/* Of a request; 0 where they do not apply. */
	int32_t gid_type;
	int32_t path_mtu;
	/* Of a grant: the scratch buffer. */
	uint32_t rkey;
	uint64_t address;
	/* Of a failure: an errno. */
	int32_t error;
};

void message_write(const struct message *message, uint8_t bytes[MESSAGE_SIZE]);
/* Bytes after the message are padding. False for anything but a sound message. */
bool message_read(struct message *message, const uint8_t *bytes, size_t length);
/* The same, and it must be of @kind. */
bool message_is(enum message_kind kind, const uint8_t *bytes, size_t length);

#endif
