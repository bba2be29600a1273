/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What rdma-listend and its clients say on its SOCK_SEQPACKET socket: one struct a packet, in the
 * host's byte order. Structs grow at the end, and a reader drops what it does not know.
 *
 *	worker: JOIN            daemon: VERDICT, then OFFERs, each with a carrier
 *	worker: a RECEIPT for each OFFER
 *	anyone: STATUS          daemon: VERDICT, JSON text in packets, and the end of the stream
 *
 * A carrier is a descriptor that holds one request, and that both sides keep. Whoever takes the
 * request out first has it, so the daemon can take it back from a worker that has stalled.
 *
 * Two marks on the carrier settle who may have it without taking anything out. The daemon sets
 * O_APPEND to withdraw an offer. A worker sets a signal, with F_SETSIG, to claim one that its
 * program has been told of. The daemon takes a claimed offer back only when the worker leaves.
 */
#ifndef LISTEN_WIRE_H
#define LISTEN_WIRE_H

#include <rdmamap.h>

#include "kernel/ucma.h"
#include "snapshot/answer.h"

#define WIRE_VERSION 1
#define WIRE_DIRECTORY "listend" /* in the runtime directory */
#define WIRE_SOCKET "socket"	 /* in that */
#define WIRE_TEXT_PACKET 16384

enum wire_type {
	WIRE_JOIN = 1,
	WIRE_VERDICT = 2,
	WIRE_OFFER = 3,
	WIRE_RECEIPT = 4,
	WIRE_STATUS = 5,
};

/* Members that are 0 or empty select anything. */
struct wire_selector {
	int32_t device_port;
	int32_t prefix_len;
	struct ip_address subnet;
	char device[RDMAMAP_DEVICE_SIZE];
	char netdev[RDMAMAP_NETDEV_SIZE];
};

enum wire_join_flags {
	/* Only give the verdict. The first release joins nonetheless. */
	WIRE_JOIN_ASK = 1 << 0,
};

struct wire_join {
	uint32_t type;
	uint32_t version;
	int32_t protocol;
	int32_t port;
	struct wire_selector selector;
	/* The first release neither sends nor reads these. */
	uint32_t flags;
	/* Above 0, so many requests that no other worker can take wait for this one, without end.
	 */
	int32_t backlog;
	struct ip_address
		bound; /* if set, the port counts as shared only if it is on this address */
	uint32_t tos;  /* the type of service that the worker wants of the port's listens, or 0 */
};

#define WIRE_JOIN_LEAST_SIZE offsetof(struct wire_join, flags)

struct wire_status {
	uint32_t type;
	uint32_t version;
};

struct wire_verdict {
	uint32_t type;
	int32_t status; /* 0, or a negative errno and the end of the stream */
	char message[248];
};

/* An offer ends with so many bytes that are no part of its answer, however long that is. */
#define WIRE_OFFER_PADDING 4

struct wire_offer {
	uint32_t type;
	uint32_t serial;
	uint32_t id; /* of an rdma_cm request */
	int32_t mapped;
	struct ucma_ends ends;
	struct ucma_params asked;
	struct rdmamap_answer answer;
};

enum wire_outcome {
	WIRE_ADOPTED = 1,
	WIRE_DECLINED = 2, /* or came too late */
};

struct wire_receipt {
	uint32_t type;
	uint32_t serial;
	uint32_t outcome;
};

union wire_message {
	uint32_t type;
	struct wire_join join;
	struct wire_status status;
	struct wire_verdict verdict;
	struct wire_offer offer;
	struct wire_receipt receipt;
	uint8_t bytes[offsetof(struct wire_offer, answer) + sizeof(struct rdmamap_answer) +
		      WIRE_OFFER_PADDING];
};

/* Whether the first @length bytes are a whole message that is safe to use. Widens it. */
bool wire_check(union wire_message *message, size_t length);
bool wire_selector_is_valid(const struct wire_selector *selector);

/* To the rdma-listend of this runtime directory. Returns a socket that does not block. */
int wire_connect(const char *directory);

/* None of these blocks. @passed is a descriptor to send along, or -1. */
int wire_send(int socket, const void *message, size_t size, int passed);
int wire_send_offer(int socket, const struct wire_offer *offer, int carrier);
/*
 * Fails with -EAGAIN, with -EPIPE at the end of the stream, or with -EBADMSG. @passed gets the
 * descriptor that came along, or -1; if it is NULL, none is taken.
 */
int wire_receive(int socket, union wire_message *message, int *passed);

/*
 * Looks at the next packet, and leaves it there. Returns 1 for an offer that stands, and claims it;
 * 0 for anything else; and -EAGAIN if there is none.
 */
int wire_peek_offer(int socket);
/* Returns false if the worker has claimed it. */
bool wire_withdraw_offer(int carrier);

/* Returns a carrier that holds a copy of @socket. */
int wire_wrap_socket(int socket);
/* Returns the socket, or -EAGAIN if it was taken. After any other failure it is still there. */
int wire_unwrap_socket(int carrier);

#endif
