/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The layout of the files through which rdma-mapd serves its map, in the machine's byte order.
 *
 * The files are private to one release, and a reader refuses any version but its own. Raise
 * RUNTIME_VERSION whenever a layout or a meaning changes, here or in struct rdmamap_answer.
 * tests/interface/private.py fails if a layout changes and the version does not.
 */
#ifndef SNAPSHOT_FORMAT_H
#define SNAPSHOT_FORMAT_H

#include <stdatomic.h>
#include <stdint.h>

#include "rdmamap.h"

/* One character, which is the last byte of the magic of each file. */
#define RUNTIME_VERSION "4"

#define RUNTIME_DEFAULT_DIR "/run/rdma-mapd"
/* a subdirectory, with a directory for each rdma-mapd@NAME.service */
#define RUNTIME_NAMESPACES "netns"
#define RUNTIME_SNAPSHOT "snapshot"
#define RUNTIME_CROWD "crowd-" /* followed by crowd_check, in hexadecimal */
#define RUNTIME_STATUS "status"
#define RUNTIME_SOCKET "control"

/*
 * The file "snapshot" is replaced by a rename, and never changed in place. It holds a header, the
 * rows, a hash table for each key, and then a recording of the host, which a lookup does not need.
 *
 * The "crowd" is the addresses of the netdevs that have many addresses and no RDMA port. If there
 * is one, its rows and its share of the recording are in a second file with the same layout.
 */
#define SNAPSHOT_MAGIC "RDMAMAP" RUNTIME_VERSION
#define SNAPSHOT_MAX_SIZE (UINT32_C(1) << 30)
#define SNAPSHOT_NO_ROW UINT32_MAX

enum snapshot_flags {
	SNAPSHOT_REPLAY = 1 << 0,
	SNAPSHOT_SYNTHETIC = 1 << 1,
	SNAPSHOT_PREFER_ROCE_V1 = 1 << 2,
};

struct snapshot_header {
	char magic[8];
	uint64_t header_check; /* the hash of the rest of the header */
	uint32_t flags;
	uint32_t padding[3]; /* aligns the rows to 16 bytes, which makes copying them faster */
	uint32_t row_count;
	uint32_t bucket_count; /* buckets in each table; a power of two */
	uint32_t map_size;     /* bytes before the recording of the host */
	uint32_t host_size;
	uint64_t map_check; /* the hash of everything between the header and the host */
	uint64_t host_check;
	uint64_t crowd_check; /* the header_check of the crowd, or 0 if there is no crowd */
	uint64_t digest;      /* a hash of the answers, including those of the crowd */
	uint64_t netns;	      /* the network namespace that the map describes */
	uint64_t instance;    /* names the daemon's run, as on its status page */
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

/* A row without an address stands for something else, and only some lookups find it. */
enum snapshot_row_kind {
	SNAPSHOT_ROW_ADDRESS,
	SNAPSHOT_ROW_PORT,	      /* a port with no address; not found by netdev, MAC or GID */
	SNAPSHOT_ROW_NETDEV,	      /* a netdev with no address; found only by netdev or MAC */
	SNAPSHOT_ROW_GID,	      /* a GID with no address; found only by GID */
	SNAPSHOT_ROW_EXCLUDED_DEVICE, /* never an answer; it only gives a reason */
	/* a port with no address in one of its partitions; found only by P_Key */
	SNAPSHOT_ROW_PARTITION,
};

/* Rows are stored best first, and each hash chain is in that order too. */
struct snapshot_row {
	uint32_t next[SNAPSHOT_KEY_COUNT]; /* the next row in each key's hash chain */
	uint32_t kind;
	/* Rows without a port are in the order of this number, and then of their ifindex. */
	uint32_t tier;
	struct rdmamap_answer answer;
	uint32_t padding;
};

/* The file "status" is one page that the daemon keeps writing to. Each daemon makes a new one. */
#define STATUS_MAGIC "RDMASTA" RUNTIME_VERSION
#define STATUS_FILE_SIZE 4096
#define STATUS_GUARDED_FILES 16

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
	/*
	 * A robust futex that holds the daemon's thread id. The kernel clears the id when the
	 * thread ends.
	 */
	_Atomic uint32_t owner;
	uint32_t polling; /* 1 if the daemon must poll for changes of RDMA devices */
	uint64_t instance;
	uint64_t netns;
	_Atomic uint64_t generation; /* set once that snapshot is in place */
	_Atomic uint64_t edition;    /* rises whenever readers must load the snapshot again */
	/*
	 * The map may be trusted for lease_length nanoseconds from lease_start, by CLOCK_MONOTONIC.
	 * A start of 0 means that it may not be trusted.
	 */
	_Atomic int64_t lease_start;
	int64_t lease_length;
	int64_t started_at; /* nanoseconds since 1970 */
	char version[32];
	struct status_counters counters;
	/* The next three times are in nanoseconds since 1970. */
	_Atomic int64_t heartbeat;    /* when the daemon last ran, whatever the state of its map */
	_Atomic int64_t clock_origin; /* when the daemon's CLOCK_MONOTONIC read 0 */
	_Atomic int64_t behind_since; /* the time of the oldest change that the map lacks, or 0 */
	_Atomic uint64_t times_behind;
	_Atomic uint64_t device_reads;
	/*
	 * The inode numbers of the files that the daemon guards against writers. A reader may map
	 * these files, and use them for as long as the map's lease holds and the edition stays the
	 * same.
	 */
	_Atomic uint64_t guarded[STATUS_GUARDED_FILES];
};

#endif
