/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The two files through which the daemon serves the library, in the machine's byte order.
 *
 * Every library reads what every daemon writes, older or later. So nothing here may move or change
 * its meaning, the hash included: structs grow at the end, and readers step by the stated sizes.
 */
#ifndef SNAPSHOT_FORMAT_H
#define SNAPSHOT_FORMAT_H

#include <stdatomic.h>
#include <stdint.h>

#include "rdmamap.h"

#define RUNTIME_DEFAULT_DIR "/run/rdma-mapd"
#define RUNTIME_NAMESPACES "netns" /* below it: a directory for each rdma-mapd@NAME.service */
#define RUNTIME_SNAPSHOT "snapshot"
#define RUNTIME_STATUS "status"
#define RUNTIME_SOCKET "control"

/*
 * "snapshot" is replaced by rename and never changed: a header, the rows, a hash table for each
 * key, and then the host as a recording, which the library does not read.
 */
#define SNAPSHOT_MAGIC "RDMAMAP1"
#define SNAPSHOT_MAX_SIZE (UINT32_C(1) << 30)
#define SNAPSHOT_NO_ROW UINT32_MAX

enum snapshot_flags {
	SNAPSHOT_REPLAY = 1 << 0,
	SNAPSHOT_SYNTHETIC = 1 << 1,
	SNAPSHOT_PREFER_ROCE_V1 = 1 << 2, /* the first release never sets it */
};

struct snapshot_header {
	char magic[8];
	uint64_t header_check; /* the hash of the rest of the header */
	uint32_t header_size;
	uint32_t flags;
	uint32_t row_count;
	uint32_t row_size;
	uint32_t bucket_count; /* of each table; a power of two */
	uint32_t buckets_offset;
	uint32_t map_size; /* everything before the host */
	uint32_t host_size;
	uint64_t digest; /* the hash of everything between the header and the host */
	uint64_t host_digest;
	uint64_t netns;	   /* the namespace that this describes */
	uint64_t instance; /* the daemon's, as on its status page */
	uint64_t generation;
	int64_t built_at; /* nanoseconds since 1970 */
};

enum snapshot_key {
	SNAPSHOT_KEY_ADDRESS,
	SNAPSHOT_KEY_GID,
	SNAPSHOT_KEY_LABEL,
	SNAPSHOT_KEY_NETDEV,
	SNAPSHOT_KEY_MAC,
	SNAPSHOT_KEY_DEVICE,
	SNAPSHOT_KEY_COUNT
};

/* Rows without an address stand for something else, and only some lookups see them. */
enum snapshot_row_kind {
	SNAPSHOT_ROW_ADDRESS,
	SNAPSHOT_ROW_PORT,	      /* a port with no address: not by netdev, MAC or GID */
	SNAPSHOT_ROW_NETDEV,	      /* a netdev with no address: only by netdev or MAC */
	SNAPSHOT_ROW_GID,	      /* a GID with no address: only by GID */
	SNAPSHOT_ROW_EXCLUDED_DEVICE, /* never an answer, only a reason */
	SNAPSHOT_ROW_PARTITION, /* a port in a partition, with no address there: only by P_Key */
};

/* Rows are in the order of their rank, and so is each chain. */
struct snapshot_row {
	uint32_t next[SNAPSHOT_KEY_COUNT]; /* in the chain of this row's bucket for each key */
	uint32_t kind;
	uint32_t reserved;
	struct rdmamap_answer answer;
};

/* "status" is one page that the daemon keeps writing to. A new daemon makes a new file. */
#define STATUS_MAGIC "RDMASTA1"
#define STATUS_FILE_SIZE 4096

struct status_counters {
	_Atomic uint64_t scans;
	_Atomic uint64_t failed_scans;
	_Atomic uint64_t overruns;
	_Atomic uint64_t interrupted_dumps;
	_Atomic uint64_t failovers;
	_Atomic uint64_t last_rebuild_ns;
	_Atomic uint64_t total_rebuild_ns;
};

struct status_page {
	char magic[8];
	/* A robust futex: the daemon's thread id, which the kernel wipes out when that ends. */
	_Atomic uint32_t owner;
	uint32_t polling; /* 1 if the daemon must poll for changes of RDMA devices */
	uint64_t instance;
	uint64_t netns;
	_Atomic uint64_t generation; /* set once that snapshot is in place */
	/* The map may be trusted from then (CLOCK_MONOTONIC; 0 for never) for that long. */
	_Atomic int64_t lease_start;
	int64_t lease_length;
	int64_t started_at; /* nanoseconds since 1970 */
	char version[32];
	struct status_counters counters;
	/* The first release leaves the rest 0. Its times are nanoseconds since 1970. */
	_Atomic int64_t heartbeat;    /* when the daemon last ran, whatever the state of its map */
	_Atomic int64_t clock_origin; /* when its CLOCK_MONOTONIC was 0, as of then */
	_Atomic int64_t behind_since; /* when the oldest change came that the map lacks, or 0 */
	_Atomic uint64_t times_behind;
	_Atomic uint64_t device_reads;
};

#endif
