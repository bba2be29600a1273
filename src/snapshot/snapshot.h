/* SPDX-License-Identifier: BSD-2-Clause */
/* A snapshot is the map as one block of memory. These functions build, read and check one. */
#ifndef SNAPSHOT_SNAPSHOT_H
#define SNAPSHOT_SNAPSHOT_H

#include <stdbool.h>

#include "snapshot/answer.h"
#include "snapshot/format.h"
#include "snapshot/hash.h"
#include "util/buffer.h"
#include "util/error.h"

/* A snapshot. One that is all zeros is empty. */
struct snapshot {
	struct snapshot_header *header; /* the start of the image, from malloc() */
	size_t size;			/* includes the recording of the host, if that was loaded */
};

/* Takes over @image and checks all of it. Fails with -EBADMSG, and has then freed @image. */
int snapshot_adopt(struct snapshot *snapshot, void *image, size_t size, struct error *error);

/* Reads the file into private memory, so that later changes to the file cannot hurt the reader. */
int snapshot_read(struct snapshot *snapshot, const char *path, bool with_host, struct error *error);
int snapshot_copy(struct snapshot *to, const struct snapshot *from, struct error *error);
void snapshot_free(struct snapshot *snapshot);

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

/* Updates the header's checksum. Call it after changing the header. */
void snapshot_seal(struct snapshot *snapshot);

#endif
