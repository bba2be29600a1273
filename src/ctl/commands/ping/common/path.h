/* SPDX-License-Identifier: BSD-2-Clause */
/* One path from a local rail to a peer's address, and what probing it showed. */
#ifndef CTL_COMMANDS_PING_COMMON_PATH_H
#define CTL_COMMANDS_PING_COMMON_PATH_H

#include <stdatomic.h>

#include "kernel/ucma.h"
#include "query/selector.h"
#include "route/route.h"

#define ROCE_UDP_PORT 4791

struct ping_settings {
	int64_t timeout; /* for a path's verdict */
	int64_t count;
	int64_t port; /* of ping --serve */
	int64_t parallel;
	bool needs_data;
};

struct ping_peer {
	char text[SELECTOR_TARGET_SIZE]; /* the address, with its scope */
	char name[256];			 /* of its host, or empty */
	/* These are known from a recording alone. */
	char device[RDMAMAP_DEVICE_SIZE];
	int32_t port;
	int32_t transport;
	int32_t mtu;
	char vlans[64];
};

/* What came back in place of an answer. Of several, the last in this list tells most. */
enum ping_refusal_kind {
	REFUSAL_NONE,
	REFUSAL_UNREACHABLE, /* a router has no way onwards */
	REFUSAL_PROHIBITED,
	REFUSAL_NO_LISTENER, /* the peer's IP stack got it, and had no use for it */
	REFUSAL_HERE,	     /* this host's firewall did not let it out */
};

struct ping_refusal {
	enum ping_refusal_kind kind;
	struct ip_address from;
};

/* Of IP packets, in bytes; 0 for none. */
struct ping_sizes {
	int32_t full;	    /* what a full RDMA packet takes */
	int32_t passing;    /* the largest that arrived */
	int32_t fragment;   /* the largest piece of a reply that came back in pieces */
	int32_t router_mtu; /* as an ICMP error gave it */
	struct ip_address router;
	int32_t route_mtu;     /* as this host's route has it */
	bool full_is_lost;     /* again and again, while small ones arrived */
	bool passing_is_exact; /* one byte more is lost */
	bool is_one_way;       /* the answers were small */
};

enum ping_next_hop {
	NEXT_HOP_RESOLVED,
	NEXT_HOP_SILENT,
	NEXT_HOP_TABLE_FULL,
};

enum ping_data {
	DATA_NO_SERVER,
	DATA_NO_GREETING, /* not even the kernel's word that nothing listens */
	DATA_BUSY,
	DATA_PASSED,
	DATA_LOST,
	DATA_REFUSED, /* with no word from the server */
	DATA_CORRUPT,
	DATA_SERVER_FAILED,
	DATA_CANNOT_PROBE,
};

/* Observations, with no judgement. All zeros before the first. */
struct ping_evidence {
	bool cannot_probe;
	bool no_path_record;
	bool tcp_answered;
	enum ping_next_hop next_hop;
	struct ping_sizes sizes;
	struct ping_refusal refusal;
	int32_t sent; /* probes of the rdma step */
	int32_t received;
	int64_t rtt_min;
	int64_t rtt_max;
	int64_t rtt_sum;
	enum ping_data data;
	/* Of the port. */
	bool is_soft_roce;
	bool gsi_has_failed;
};

struct ping_path {
	struct ping_peer peer;
	struct ip_address address; /* the peer's */
	struct route_result rail;  /* a cleared answer if there is none */
	/* With a reason, why there is no active rail. Else the details of what could not be done.
	 */
	struct rdmamap_why why;
	struct ping_evidence seen;
	struct ucma_path record; /* on InfiniBand, what the subnet administrator answered */
	bool has_record;
	struct egress *egress; /* while it is probed; NULL if its packets stay in this host */
	atomic_bool done;
};

typedef ARRAY(struct ping_path) ping_path_list;

static inline bool path_is_iwarp(const struct ping_path *path)
{
	return path->rail.answer.transport == RDMAMAP_TRANSPORT_IWARP;
}

static inline bool path_is_infiniband(const struct ping_path *path)
{
	return path->rail.answer.transport == RDMAMAP_TRANSPORT_IB;
}

/* The netdev of the rail's port, which can be below the one with the address. */
static inline const char *path_port_netdev(const struct ping_path *path)
{
	const struct rdmamap_answer *rail = &path->rail.answer;

	return rail->lower_netdev[0] ? rail->lower_netdev : rail->netdev;
}

/* Reasons of a path's route step that `route` does not give. */
#define PING_NO_IPOIB "no-ipoib"
#define PING_OTHER_TRANSPORT "transport-differs"
#define PING_NO_ADDRESS "peer-has-no-address"

#endif
