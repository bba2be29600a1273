/* SPDX-License-Identifier: BSD-2-Clause */
/* A map in memory: checking one, and reading one from the runtime directory. */
#ifndef SNAPSHOT_SNAPSHOT_H
#define SNAPSHOT_SNAPSHOT_H

#include <stdbool.h>

#include "snapshot/answer.h"
#include "snapshot/format.h"
#include "util/error.h"

/* All zeros is no snapshot. */
struct snapshot {
	struct snapshot_header *header; /* the start of the image, from malloc() */
	size_t size;			/* with the host, if that was loaded */
};

/*
 * Takes over @image, checks all of it, and widens what an older release wrote. If it fails, with
 * -EBADMSG or -ENOMEM, @image has been freed.
 */
int snapshot_adopt(struct snapshot *snapshot, void *image, size_t size, struct error *error);

/* A private copy, so that nothing done to the file afterwards can hurt the reader. */
int snapshot_read(struct snapshot *snapshot, const char *path, bool with_host, struct error *error);
int snapshot_copy(struct snapshot *to, const struct snapshot *from, struct error *error);
void snapshot_free(struct snapshot *snapshot);

uint64_t snapshot_header_check(const struct snapshot_header *header);

static inline const struct snapshot_row *snapshot_row(const struct snapshot *snapshot, uint32_t row)
{
	const char *rows = (const char *)snapshot->header + snapshot->header->header_size;

	return (const struct snapshot_row *)(rows + (size_t)row * snapshot->header->row_size);
}

static inline uint32_t *snapshot_buckets(const struct snapshot *snapshot, enum snapshot_key key)
{
	return (uint32_t *)((char *)snapshot->header + snapshot->header->buckets_offset) +
	       (size_t)key * snapshot->header->bucket_count;
}

/* The recording of the host: header->host_size bytes, or NULL if it was not loaded. */
const char *snapshot_host_text(const struct snapshot *snapshot);

#endif
