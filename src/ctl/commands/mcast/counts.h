/* SPDX-License-Identifier: BSD-2-Clause */
/* The messages of `mcast send`, and what `mcast recv` makes of them. No I/O. */
#ifndef CTL_COMMANDS_MCAST_COUNTS_H
#define CTL_COMMANDS_MCAST_COUNTS_H

#include "util/address.h"

#define MCAST_HEADER_SIZE 40
/* These two bound the memory that messages from the fabric can make a receiver take. */
#define MCAST_MAX_COUNT 10000000
#define MCAST_MAX_SENDERS 256

/* Each message says how many its run has, so that the loss of the last ones shows too. */
struct mcast_header {
	uint64_t run; /* random */
	uint32_t sequence;
	uint32_t count;
	struct ip_address address;
};

void mcast_header_write(const struct mcast_header *header, uint8_t message[MCAST_HEADER_SIZE]);

struct mcast_sender {
	struct mcast_header first;
	uint32_t received;
	uint8_t *seen; /* a bit for each sequence number */
};

/* Start from all zeros. */
struct mcast_counts {
	int64_t sent;	  /* as the senders announce */
	int64_t received; /* without duplicates, with foreign messages */
	int64_t foreign;  /* not from `mcast send`, or from a sender too many */
	int64_t duplicates;
	size_t sender_count;
	struct mcast_sender senders[MCAST_MAX_SENDERS];
};

/* Returns 0 or -ENOMEM. */
int mcast_counts_add(struct mcast_counts *counts, const uint8_t *message, size_t length);
/* What was announced and did not come, or what is missing from @expected if that is more. */
int64_t mcast_counts_lost(const struct mcast_counts *counts, int64_t expected);
void mcast_counts_free(struct mcast_counts *counts);

#endif
