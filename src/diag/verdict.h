/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Judges whether an rdma_cm id is still on the device that has its address. The kernel never moves
 * an id, so a failover or a removed address leaves it behind.
 */
#ifndef DIAG_VERDICT_H
#define DIAG_VERDICT_H

#include "host/host.h"
#include "snapshot/lookup.h"
#include "util/buffer.h"

/* An rdma_cm id that is bound to one IP address. */
struct bound_id {
	int32_t device; /* the index of its RDMA device */
	int32_t port;
	struct ip_address address;
	int32_t scope;
	int32_t netns; /* its owner's: enum process_netns */
	bool is_listen;
};

enum id_problem {
	PROBLEM_NONE,
	PROBLEM_STRANDED,      /* a listen whose address is active only elsewhere */
	PROBLEM_ADDRESS_MOVED, /* any other id whose address is active only elsewhere */
	PROBLEM_ADDRESS_GONE,
	PROBLEM_PATH_DOWN, /* the address is still there, but not active on any device */
};

/* Why an id could not be judged. */
enum id_unchecked {
	UNCHECKED_NOT,
	UNCHECKED_OTHER_NETNS,
	UNCHECKED_UNKNOWN_NETNS,
	UNCHECKED_LEFT_OUT, /* its device or address is excluded from the map, or unusable there */
};

/* It is all zeros if nothing is wrong. */
struct verdict {
	enum id_problem problem;
	enum id_unchecked unchecked;
	/* The active answer on the other device, or the answer that is down. It may be NULL. */
	const struct rdmamap_answer *answer;
};

struct verdict verdict_of_id(const struct bound_id *id, const struct host *host,
			     const struct snapshot *map);

/* Returns "" for PROBLEM_NONE. */
const char *verdict_problem_name(enum id_problem problem);
/*
 * Appends a sentence on the problem of an id at @address, or on why it was not judged, if either
 * applies.
 */
void verdict_explain(struct buffer *text, const struct verdict *verdict,
		     const struct ip_address *address);

/*
 * Writes "10.0.0.1:4420" or "[fe80::1%eth0]:4420", or "" if there is no address, and returns @text.
 * If @host is NULL or lacks the netdev, the scope is written as a number.
 */
#define ENDPOINT_TEXT_SIZE 96
const char *endpoint_format(const struct ip_address *address, int32_t scope, uint16_t port,
			    const struct host *host, char text[ENDPOINT_TEXT_SIZE]);

#endif
