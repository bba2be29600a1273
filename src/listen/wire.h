/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The protocol between rdma-listend and its clients, on a SOCK_SEQPACKET socket. Each packet is one
 * struct, in the host's byte order.
 *
 *	worker: JOIN            daemon: VERDICT, then OFFERs, each with a carrier
 *	worker: a RECEIPT for each OFFER, except for a quiet one that it has adopted
 *	anyone: STATUS          daemon: VERDICT, JSON text in packets, and the end of the stream
 *
 * A carrier is a descriptor that holds one request. Both sides keep a copy. Whoever takes the
 * request out first has it, so the daemon can take it back from a worker that has stalled.
 *
 * The receipt for a quiet offer would only wake the daemon, which can see for itself that the
 * carrier is empty. A worker without a backlog keeps that carrier, and the daemon may put the
 * worker's next request into it.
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

/*
 * The protocol is private to one release, and rdma-listend refuses any version but its own. Raise
 * this whenever a message changes, or struct rdmamap_answer does. The refusal has to reach a client
 * of any version, so struct wire_status, with which a JOIN begins too, and struct wire_verdict
 * stay.
 */
#define WIRE_VERSION 3

#define WIRE_DIRECTORY "listend" /* in the runtime directory */
#define WIRE_SOCKET "socket"	 /* in WIRE_DIRECTORY */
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
	/* Ask whether the port is shared, without joining it. */
	WIRE_JOIN_ASK = 1 << 0,
};

struct wire_join {
	uint32_t type;
	uint32_t version;
	int32_t protocol;
	int32_t port;
	struct wire_selector selector;
	uint32_t flags;
	/*
	 * If above 0, up to this many requests that no other worker can take wait for this worker,
	 * with no time limit.
	 */
	int32_t backlog;
	/* If this is set, the port counts as shared only if it is declared on this address. */
	struct ip_address bound;
	uint32_t tos; /* the type of service for the port's listens, or 0 */
};

struct wire_status {
	uint32_t type;
	uint32_t version;
};

struct wire_verdict {
	uint32_t type;
	int32_t status; /* 0, or a negative errno, after which the daemon hangs up */
	char message[248];
};

enum wire_offer_flags {
	/* The worker sends a receipt only to decline. */
	WIRE_OFFER_QUIET = 1 << 0,
	/* No descriptor is passed. The request is in the carrier that the worker has kept. */
	WIRE_OFFER_KEPT_CARRIER = 1 << 1,
};

struct wire_offer {
	uint32_t type;
	uint32_t serial;
	uint32_t id; /* the rdma_cm id of the request */
	int32_t mapped;
	uint32_t flags;
	struct ucma_ends ends;
	struct ucma_params asked;
	struct rdmamap_answer answer;
};

enum wire_outcome {
	WIRE_ADOPTED = 1,
	WIRE_DECLINED = 2, /* also if the offer had been taken back */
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
};

/* True if @message, which arrived with @length bytes, has the right size and is safe to use. */
bool wire_check(const union wire_message *message, size_t length);
bool wire_selector_is_valid(const struct wire_selector *selector);

/* Connects to the rdma-listend of this runtime directory. Returns a non-blocking socket. */
int wire_connect(const char *directory);

/* Sends one message, without blocking. @passed is a descriptor to send with it, or -1. */
int wire_send(int socket, const void *message, size_t size, int passed);
/*
 * Receives one message. Fails with -EAGAIN, with -EPIPE at the end of the stream, with
 * -EPROTONOSUPPORT for a JOIN or STATUS of another version, or with -EBADMSG. @passed gets the
 * descriptor that came with the message, or -1. If @passed is NULL, such a descriptor is dropped.
 */
int wire_receive(int socket, union wire_message *message, int *passed);

/*
 * Looks at the next packet without removing it. If that is an offer that has not been withdrawn,
 * this claims it and returns 1. Returns 0 for any other packet, and -EAGAIN if there is none.
 */
int wire_peek_offer(int socket);
/* Marks an offer as withdrawn. Returns false if the worker has claimed it first. */
bool wire_withdraw_offer(int carrier);
/* Removes both marks from an empty carrier, so that it can be used again. */
void wire_clear_marks(int carrier);

/* Returns a carrier that holds a copy of @socket. */
int wire_wrap_socket(int socket);
/*
 * Takes the socket out of @carrier. Fails with -EAGAIN if it was taken already. After any other
 * failure it is still in the carrier.
 */
int wire_unwrap_socket(int carrier);

#endif
