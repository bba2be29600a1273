/* SPDX-License-Identifier: BSD-2-Clause */
/* A snapshot is the map in the form that lookups use. These functions build, read and check one. */
#ifndef SNAPSHOT_SNAPSHOT_H
#define SNAPSHOT_SNAPSHOT_H

#include <stdbool.h>

#include "snapshot/answer.h"
#include "snapshot/format.h"
#include "util/buffer.h"
#include "util/error.h"
#include "util/hash.h"

/* A snapshot. One that is all zeros is empty. */
struct snapshot {
	struct snapshot_header *header; /* the start of the image */
	size_t size;			/* includes the recording of the host, if that was loaded */
	bool is_mapped;			/* the image is from mmap(), and not from malloc() */
	struct crowd *crowd;		/* NULL if there is no crowd, or if it was not loaded */
};

/* The second image of a snapshot. Successive maps of the daemon share it while it is the same. */
struct crowd {
	struct snapshot part;
	uint64_t inputs;  /* a hash of all that it was built from */
	uint32_t sharers; /* how many snapshots have it, besides the first */
};

#define CROWD_NAME_SIZE (sizeof(RUNTIME_CROWD) + 16)

/* Takes over @image and checks all of it. Fails with -EBADMSG, and has then freed @image. */
int snapshot_adopt(struct snapshot *snapshot, void *image, size_t size, struct error *error);

/*
 * Loads one image. If @page says that the daemon guards the file, it is mapped. Otherwise it is
 * copied and checked, so that damage to the file cannot hurt the reader.
 */
int snapshot_load(struct snapshot *snapshot, const char *path, const struct status_page *page,
		  bool with_host, struct error *error);
/* Copies the snapshot and its crowd to private memory. */
int snapshot_copy(struct snapshot *to, const struct snapshot *from, struct error *error);
void snapshot_free(struct snapshot *snapshot);

/* Returns the image of the crowd, or NULL. */
static inline const struct snapshot *snapshot_crowd(const struct snapshot *snapshot)
{
	return snapshot->crowd ? &snapshot->crowd->part : NULL;
}

/* True if the map has a crowd that is not loaded. It can then find only answers with a port. */
static inline bool snapshot_lacks_crowd(const struct snapshot *snapshot)
{
	return !snapshot->crowd && snapshot->header->crowd_check;
}

/* Stores the name of the file that holds the snapshot's crowd. */
void snapshot_name_crowd(const struct snapshot *snapshot, char name[CROWD_NAME_SIZE]);

uint64_t snapshot_header_check(const struct snapshot_header *header);

static inline const struct snapshot_row *snapshot_row(const struct snapshot *snapshot, uint32_t row)
{
	return (const struct snapshot_row *)(snapshot->header + 1) + row;
}

static inline uint32_t *snapshot_buckets(const struct snapshot *snapshot, enum snapshot_key key)
{
	return (uint32_t *)snapshot_row(snapshot, snapshot->header->row_count) +
	       (size_t)key * snapshot->header->bucket_count;
}

/*
 * Returns the recording of the host, which has header->host_size bytes, or NULL if it was not
 * loaded.
 */
const char *snapshot_host_text(const struct snapshot *snapshot);

/* The bytes by which a row is hashed. The length is 0 if the row has no such key. */
struct lookup_key {
	const void *bytes;
	size_t length;
};

static inline struct lookup_key lookup_key_of_text(const char *text)
{
	return (struct lookup_key){ text, strlen(text) };
}

/* Returns the bucket that holds the first row of the chain for @value. */
static inline uint32_t *lookup_bucket(const struct snapshot *snapshot, enum snapshot_key key,
				      struct lookup_key value)
{
	const uint64_t hash = hash_bytes(value.bytes, value.length);

	return &snapshot_buckets(snapshot, key)[hash & (snapshot->header->bucket_count - 1)];
}

/* What snapshot_write() builds a snapshot from. */
struct snapshot_contents {
	const struct snapshot_row *rows;
	uint32_t count;
	const uint32_t *order;	       /* positions in rows, best first */
	const uint32_t *address_order; /* positions in rows, as a lookup by address ranks them */
	const struct buffer *host;     /* the recording; may be empty */
};

/* Lays out the rows and their hash tables as a new snapshot. Returns 0, -ENOMEM or -EFBIG. */
int snapshot_write(struct snapshot *snapshot, const struct snapshot_contents *contents);

/* Gives a snapshot that has just been written its @crowd, which is freed with the snapshot. */
void snapshot_add_crowd(struct snapshot *snapshot, struct crowd *crowd);

/* Updates the header's checksum. Call it after changing the header. */
void snapshot_seal(struct snapshot *snapshot);

#endif
