/* SPDX-License-Identifier: BSD-2-Clause */
/* Encodes the messages of `mcast send`, and counts them for `mcast recv`. */
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "probe/mcast.h"

#define MAGIC "rdmamap1"

/* Numbers are big-endian. */
struct wire_header {
	char magic[8];
	uint64_t run;
	uint32_t sequence;
	uint32_t count;
	uint8_t address[GID_BYTES];
};

_Static_assert(sizeof(struct wire_header) == MCAST_HEADER_SIZE, "header size");

void mcast_header_write(const struct mcast_header *header, uint8_t message[MCAST_HEADER_SIZE])
{
	struct wire_header wire = { .run = htobe64(header->run),
				    .sequence = htobe32(header->sequence),
				    .count = htobe32(header->count) };

	memcpy(wire.magic, MAGIC, sizeof(wire.magic));
	gid_from_ip(wire.address, &header->address);
	memcpy(message, &wire, sizeof(wire));
}

static bool read_header(struct mcast_header *header, const uint8_t *message, size_t length)
{
	struct wire_header wire;

	if (length < sizeof(wire))
		return false;
	memcpy(&wire, message, sizeof(wire));
	*header = (struct mcast_header){ .run = be64toh(wire.run),
					 .sequence = be32toh(wire.sequence),
					 .count = be32toh(wire.count),
					 .address = ip_from_gid(wire.address) };
	return memcmp(wire.magic, MAGIC, sizeof(wire.magic)) == 0 &&
	       header->sequence < header->count && header->count <= MCAST_MAX_COUNT;
}

/* Returns the sender's entry, an empty entry for a new sender, or NULL if all are taken. */
static struct mcast_sender *find_sender(struct mcast_counts *counts,
					const struct mcast_header *header)
{
	for (size_t i = 0; i < MCAST_MAX_SENDERS; i++) {
		struct mcast_sender *sender = &counts->senders[i];

		if (!sender->seen ||
		    (sender->first.run == header->run && sender->first.count == header->count))
			return sender;
	}
	return NULL;
}

static int add_sender(struct mcast_counts *counts, struct mcast_sender *sender,
		      const struct mcast_header *header)
{
	sender->seen = calloc(header->count / 8 + 1, 1);
	if (!sender->seen)
		return -ENOMEM;
	sender->first = *header;
	counts->sender_count++;
	counts->sent += header->count;
	return 0;
}

int mcast_counts_add(struct mcast_counts *counts, const uint8_t *message, size_t length)
{
	struct mcast_header header;
	struct mcast_sender *sender =
		read_header(&header, message, length) ? find_sender(counts, &header) : NULL;

	if (!sender) {
		counts->foreign++;
		counts->received++;
		return 0;
	}
	if (!sender->seen && add_sender(counts, sender, &header))
		return -ENOMEM;
	if (isset(sender->seen, header.sequence)) {
		counts->duplicates++;
		return 0;
	}
	setbit(sender->seen, header.sequence);
	sender->received++;
	counts->received++;
	return 0;
}

int64_t mcast_counts_lost(const struct mcast_counts *counts, int64_t expected)
{
	return MAX(counts->sent - (counts->received - counts->foreign),
		   expected - counts->received);
}

void mcast_counts_free(struct mcast_counts *counts)
{
	for (size_t i = 0; i < counts->sender_count; i++)
		free(counts->senders[i].seen);
}
