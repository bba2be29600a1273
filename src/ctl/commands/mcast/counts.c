/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/mcast/counts.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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
	struct wire_header wire = { .magic = MAGIC,
				    .run = htobe64(header->run),
				    .sequence = htobe32(header->sequence),
				    .count = htobe32(header->count) };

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
					 .address = ip_from_bytes(AF_INET6, wire.address) };
	ip_unmap(&header->address);
	return memcmp(wire.magic, MAGIC, sizeof(wire.magic)) == 0 &&
	       header->sequence < header->count && header->count <= MCAST_MAX_COUNT;
}

/* The sender's place, which is empty for a new one; NULL if there is no room. */
static struct mcast_sender *find_sender(struct mcast_tally *tally,
					const struct mcast_header *header)
{
	for (size_t i = 0; i < MCAST_MAX_SENDERS; i++) {
		struct mcast_sender *sender = &tally->senders[i];

		if (!sender->seen ||
		    (sender->first.run == header->run && sender->first.count == header->count))
			return sender;
	}
	return NULL;
}

static int add_sender(struct mcast_tally *tally, struct mcast_sender *sender,
		      const struct mcast_header *header)
{
	sender->seen = calloc(header->count / 8 + 1, 1);
	if (!sender->seen)
		return -ENOMEM;
	sender->first = *header;
	tally->sender_count++;
	tally->sent += header->count;
	return 0;
}

int mcast_tally_add(struct mcast_tally *tally, const uint8_t *message, size_t length)
{
	struct mcast_header header;
	struct mcast_sender *sender =
		read_header(&header, message, length) ? find_sender(tally, &header) : NULL;

	if (!sender) {
		tally->foreign++;
		tally->received++;
		return 0;
	}
	if (!sender->seen && add_sender(tally, sender, &header))
		return -ENOMEM;
	if (isset(sender->seen, header.sequence)) {
		tally->duplicates++;
		return 0;
	}
	setbit(sender->seen, header.sequence);
	sender->received++;
	tally->received++;
	return 0;
}

int64_t mcast_tally_lost(const struct mcast_tally *tally, int64_t expected)
{
	return MAX(tally->sent - (tally->received - tally->foreign), expected - tally->received);
}

void mcast_tally_free(struct mcast_tally *tally)
{
	for (size_t i = 0; i < tally->sender_count; i++)
		free(tally->senders[i].seen);
}
