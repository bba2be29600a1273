/* SPDX-License-Identifier: BSD-2-Clause */
/* Lays ranked rows out as a snapshot. */
#ifndef SNAPSHOT_WRITE_H
#define SNAPSHOT_WRITE_H

#include "snapshot/snapshot.h"
#include "util/buffer.h"

struct snapshot_contents {
	const struct snapshot_row *rows;
	uint32_t count;
	const uint32_t *order;	       /* positions in rows, best first */
	const uint32_t *address_order; /* the same, as a lookup by address ranks them */
	const struct buffer *host;     /* the recording; may be empty */
};

/* Returns 0, -ENOMEM or -EFBIG. */
int snapshot_write(struct snapshot *snapshot, const struct snapshot_contents *contents);

/* Call after changing the header. */
void snapshot_seal(struct snapshot *snapshot);

#endif
