/* SPDX-License-Identifier: BSD-2-Clause */
/* Encodes and decodes the messages between ping and ping --serve. */
#include "probe/message.h"

#include <endian.h>
#include <string.h>

#include "rdmamap.h"

#define MAGIC "RDMAPNG1"

/* Numbers are in network byte order. */
struct packed_message {
	char magic[8];
	uint8_t kind;
	uint8_t gid_type;
	uint16_t path_mtu;
	uint32_t rkey;
	uint64_t address;
	uint16_t error;
	uint8_t reserved[6];
};

_Static_assert(sizeof(struct packed_message) == MESSAGE_SIZE, "the format is fixed");

void message_write(const struct message *message, uint8_t bytes[MESSAGE_SIZE])
{
	struct packed_message wire = { .kind = (uint8_t)message->kind,
				       .gid_type = (uint8_t)message->gid_type,
				       .path_mtu = htobe16((uint16_t)message->path_mtu),
				       .rkey = htobe32(message->rkey),
				       .address = htobe64(message->address),
				       .error = htobe16((uint16_t)message->error) };

	memcpy(wire.magic, MAGIC, sizeof(wire.magic));
	memcpy(bytes, &wire, sizeof(wire));
}

static bool is_mtu_or_none(int32_t mtu)
{
	return mtu == 0 || mtu == 256 || mtu == 512 || mtu == 1024 || mtu == 2048 || mtu == 4096;
}

bool message_read(struct message *message, const uint8_t *bytes, size_t length)
{
	struct packed_message wire;

	if (length < sizeof(wire))
		return false;
	memcpy(&wire, bytes, sizeof(wire));
	*message = (struct message){ .kind = wire.kind,
				     .gid_type = wire.gid_type,
				     .path_mtu = be16toh(wire.path_mtu),
				     .rkey = be32toh(wire.rkey),
				     .address = be64toh(wire.address),
				     .error = be16toh(wire.error) };
	return memcmp(wire.magic, MAGIC, sizeof(wire.magic)) == 0 && wire.kind >= MESSAGE_HELLO &&
	       wire.kind <= MESSAGE_FAILED && wire.gid_type <= RDMAMAP_GID_ROCE_V2 &&
	       is_mtu_or_none(message->path_mtu);
}

bool message_is(enum message_kind kind, const uint8_t *bytes, size_t length)
{
	struct message message;

	return message_read(&message, bytes, length) && message.kind == kind;
}
