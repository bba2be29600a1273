/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The interface of the engine behind `rdma-mapctl mcast`. It prints nothing. Call mcast_find_path()
 * first. Then describe the path, or test it by sending or receiving.
 */
#ifndef PROBE_MCAST_H
#define PROBE_MCAST_H

#include "host/host.h"
#include "snapshot/reason.h"
#include "ulp/eth/path.h"
#include "util/address.h"

/* Finding and describing the path to a group: mcast_path.c. */

/* A format for the group and the device. */
#define MCAST_NO_IPV6                                                                 \
	"The kernel cannot join %s on %s: rdma_cm has no IPv6 multicast on RoCE v2. " \
	"Use an IPv4 group."

struct mcast_path {
	struct ip_address group;
	struct eth_found found; /* its why says why no raw frame can be built, if none can */
	bool recorded;		/* the map is of a recording, so this host's kernel is not asked */
};

/* Says whether a raw packet queue pair can be had. Each verdict is 1, 0, or -1 if unknown. */
struct mcast_raw {
	int32_t device; /* the device supports one */
	int32_t user;	/* this user may create one */
	char message[400];
};

/* What a program needs to know beyond struct mcast_path. A text that does not apply is empty. */
struct mcast_facts {
	char group_mac[MAC_TEXT_SIZE];
	char group_gid[INET6_ADDRSTRLEN];
	bool has_frame;
	uint32_t tag_count;
	struct rdmamap_why no_ud; /* has a reason if UD cannot reach the group */
	struct mcast_raw raw;
};

/*
 * Finds the path to @group from the address @from, or by the route if @from is NULL. @host is what
 * @map was built from. Fails with @why set, and with -EINVAL if an address is wrong.
 */
int mcast_find_path(struct mcast_path *path, const struct snapshot *map, const struct host *host,
		    const char *group, const char *from, struct rdmamap_why *why);
/* Fails, with @why set, unless the path has an active RDMA port. */
int mcast_check_active(const struct mcast_path *path, const struct snapshot *map,
		       struct rdmamap_why *why);
/* Fails, with @why set, if the port has no UD multicast. */
int mcast_check_ud(const struct mcast_path *path, struct rdmamap_why *why);
/* Fills @facts. It creates a raw packet queue pair as a trial, but sends and joins nothing. */
void mcast_describe(const struct mcast_path *path, struct mcast_facts *facts);
/* Returns a VLAN tag, outermost first. Its protocol is 0 if only its id is known. */
struct rdmamap_eth_tag mcast_tag(const struct mcast_path *path, uint32_t index);

/* Counting messages: mcast_counts.c, which does no I/O. */

#define MCAST_HEADER_SIZE 40
/* These two limits bound the memory that messages from the fabric can make a receiver allocate. */
#define MCAST_MAX_COUNT 10000000
#define MCAST_MAX_SENDERS 256

/*
 * Starts each message. It holds the total count, so a receiver notices if the last ones are lost.
 */
struct mcast_header {
	uint64_t run; /* a random number that identifies one run of a sender */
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

/* What a receiver has counted. Start from all zeros. */
struct mcast_counts {
	int64_t sent;	  /* the sum of the counts that the senders announce */
	int64_t received; /* includes foreign messages, but not duplicates */
	int64_t foreign;  /* from other programs, or from senders beyond the limit */
	int64_t duplicates;
	size_t sender_count;
	struct mcast_sender senders[MCAST_MAX_SENDERS];
};

/* Counts one received message. Returns 0 or -ENOMEM. */
int mcast_counts_add(struct mcast_counts *counts, const uint8_t *message, size_t length);
/* Returns how many announced messages are missing, or the shortfall from @expected if greater. */
int64_t mcast_counts_lost(const struct mcast_counts *counts, int64_t expected);
void mcast_counts_free(struct mcast_counts *counts);

/* Sending and receiving: mcast_test.c. */

struct mcast_test {
	const struct mcast_path *path;
	int64_t count;	 /* of messages; for a receiver, 0 means no limit */
	int64_t size;	 /* of each message that is sent, in bytes */
	int64_t rate;	 /* messages sent in a second; 0 means no limit */
	int64_t timeout; /* a receiver stops after this many nanoseconds of silence */
	int stop_fd;	 /* the test stops once this is readable; or -1 */
	void (*on_join)(const struct mcast_path *path); /* optional: the receiver is ready */
};

/* Start from all zeros. The other members mean something only if @has_joined is set. */
struct mcast_result {
	bool has_joined;
	uint8_t group_gid[GID_BYTES]; /* as the kernel reported it */
	uint32_t sent;		      /* by mcast_send() */
	struct mcast_counts counts;   /* by mcast_receive(); free them with mcast_counts_free() */
	int64_t lost;
};

/* Fails, with @why set, unless every message was sent. */
int mcast_send(const struct mcast_test *test, struct mcast_result *result, struct rdmamap_why *why);
/* Fails, with @why set, unless something was received and nothing was lost. */
int mcast_receive(const struct mcast_test *test, struct mcast_result *result,
		  struct rdmamap_why *why);

#endif
