/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Parses a received UDP frame. Anyone on the wire may have written it, so nothing in it is trusted.
 */
#include <net/ethernet.h>
#include <netinet/ip.h>

#include "ulp/eth/frame.h"

struct parser {
	const uint8_t *at;
	size_t left;
	enum reason fault;
	struct rdmamap_eth_datagram datagram;
};

static int damaged(struct parser *parser, enum reason fault)
{
	parser->fault = fault;
	return -EBADMSG;
}

static int foreign(struct parser *parser, enum reason fault)
{
	parser->fault = fault;
	return -EPROTONOSUPPORT;
}

static void skip(struct parser *parser, size_t size)
{
	parser->at += size;
	parser->left -= size;
}

static int parse_tag(struct parser *parser)
{
	struct rdmamap_eth_datagram *datagram = &parser->datagram;

	if (parser->left < WIRE_TAG_SIZE + WIRE_TYPE_SIZE)
		return damaged(parser, REASON_TRUNCATED);
	if (datagram->tag_count == RDMAMAP_MAX_VLANS)
		return foreign(parser, REASON_TOO_MANY_TAGS);

	const uint16_t control = wire_get16(parser->at + 2);

	datagram->tags[datagram->tag_count++] =
		(struct rdmamap_eth_tag){ .protocol = wire_get16(parser->at),
					  .id = control & 0xfff,
					  .priority = control >> 13,
					  .drop_eligible = control >> 12 & 1 };
	skip(parser, WIRE_TAG_SIZE);
	return 0;
}

/* Returns the EtherType after the tags. */
static int parse_ethernet(struct parser *parser)
{
	if (parser->left < ETH_HLEN)
		return damaged(parser, REASON_TRUNCATED);
	memcpy(parser->datagram.destination_mac, parser->at, ETH_ALEN);
	memcpy(parser->datagram.source_mac, parser->at + ETH_ALEN, ETH_ALEN);
	skip(parser, WIRE_MACS_SIZE);
	for (;;) {
		const uint16_t type = wire_get16(parser->at);

		if (type != RDMAMAP_ETH_8021Q && type != RDMAMAP_ETH_8021AD) {
			skip(parser, WIRE_TYPE_SIZE);
			return type;
		}

		const int err = parse_tag(parser);

		if (err)
			return err;
	}
}

/*
 * The two IP parsers return the packet's protocol, and leave the parser on exactly the packet's
 * payload.
 */
static int parse_ipv4(struct parser *parser)
{
	struct rdmamap_eth_datagram *datagram = &parser->datagram;
	const uint8_t *ip = parser->at;

	if (parser->left < WIRE_IPV4_SIZE)
		return damaged(parser, REASON_TRUNCATED);

	const size_t header_size = 4 * (size_t)(ip[0] & 15);
	const size_t length = wire_get16(ip + WIRE_IPV4_LENGTH);

	if (ip[0] >> 4 != 4)
		return damaged(parser, REASON_IP_VERSION);
	if (header_size < WIRE_IPV4_SIZE || length < header_size)
		return damaged(parser, REASON_IP_LENGTH);
	if (length > parser->left)
		return damaged(parser, REASON_TRUNCATED);
	if (checksum_finish(checksum_bytes(0, ip, header_size)))
		return damaged(parser, REASON_IP_CHECKSUM);
	if (wire_get16(ip + WIRE_IPV4_FRAGMENT) & (IP_MF | IP_OFFMASK))
		return foreign(parser, REASON_FRAGMENT);
	datagram->family = AF_INET;
	datagram->traffic_class = ip[WIRE_IPV4_CLASS];
	datagram->hop_limit = ip[WIRE_IPV4_HOPS];
	memcpy(datagram->source_bytes, ip + WIRE_IPV4_ADDRESSES, 4);
	memcpy(datagram->destination_bytes, ip + WIRE_IPV4_ADDRESSES + 4, 4);
	parser->left = length;
	skip(parser, header_size);
	return ip[WIRE_IPV4_PROTOCOL];
}

/* A routing header is not skipped: it changes the address that the checksum covers. */
static int skip_ipv6_options(struct parser *parser, uint8_t protocol)
{
	while (protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_DSTOPTS) {
		const size_t size = parser->left < 2 ? SIZE_MAX : 8 * ((size_t)parser->at[1] + 1);

		if (size > parser->left)
			return damaged(parser, REASON_IP_LENGTH);
		protocol = parser->at[0];
		skip(parser, size);
	}
	return protocol == IPPROTO_FRAGMENT ? foreign(parser, REASON_FRAGMENT) : protocol;
}

static int parse_ipv6(struct parser *parser)
{
	struct rdmamap_eth_datagram *datagram = &parser->datagram;
	const uint8_t *ip = parser->at;

	if (parser->left < WIRE_IPV6_SIZE)
		return damaged(parser, REASON_TRUNCATED);

	const size_t length = WIRE_IPV6_SIZE + (size_t)wire_get16(ip + WIRE_IPV6_LENGTH);

	if (ip[0] >> 4 != 6)
		return damaged(parser, REASON_IP_VERSION);
	if (length > parser->left)
		return damaged(parser, REASON_TRUNCATED);
	datagram->family = AF_INET6;
	datagram->traffic_class = wire_get16(ip) >> 4 & 0xff;
	datagram->flow_label = (uint32_t)(ip[1] & 15) << 16 | wire_get16(ip + 2);
	datagram->hop_limit = ip[WIRE_IPV6_HOPS];
	memcpy(datagram->source_bytes, ip + WIRE_IPV6_ADDRESSES, 16);
	memcpy(datagram->destination_bytes, ip + WIRE_IPV6_ADDRESSES + 16, 16);
	parser->left = length;
	skip(parser, WIRE_IPV6_SIZE);
	return skip_ipv6_options(parser, ip[WIRE_IPV6_PROTOCOL]);
}

static int verify_udp_checksum(struct parser *parser)
{
	struct rdmamap_eth_datagram *datagram = &parser->datagram;
	uint64_t sum = (uint64_t)htons(IPPROTO_UDP) + htons((uint16_t)parser->left);

	if (wire_get16(parser->at + WIRE_UDP_CHECKSUM) == 0)
		return datagram->family == AF_INET ? 0 : damaged(parser, REASON_UDP_CHECKSUM);
	/* The zeros after an IPv4 address add nothing. */
	sum = checksum_bytes(sum, datagram->source_bytes, 16);
	sum = checksum_bytes(sum, datagram->destination_bytes, 16);
	if (checksum_finish(checksum_bytes(sum, parser->at, parser->left)))
		return damaged(parser, REASON_UDP_CHECKSUM);
	datagram->checksum_verified = 1;
	return 0;
}

static int parse_udp(struct parser *parser, uint32_t flags)
{
	struct rdmamap_eth_datagram *datagram = &parser->datagram;

	if (parser->left < WIRE_UDP_SIZE ||
	    wire_get16(parser->at + WIRE_UDP_LENGTH) != parser->left)
		return damaged(parser, REASON_UDP_LENGTH);
	datagram->source_port = wire_get16(parser->at);
	datagram->destination_port = wire_get16(parser->at + WIRE_UDP_DESTINATION);
	datagram->payload = parser->at + WIRE_UDP_SIZE;
	datagram->payload_length = (uint32_t)(parser->left - WIRE_UDP_SIZE);
	return flags & RDMAMAP_ETH_NO_UDP_CHECKSUM ? 0 : verify_udp_checksum(parser);
}

static int parse(struct parser *parser, uint32_t flags)
{
	if (flags & ~(uint32_t)RDMAMAP_ETH_NO_UDP_CHECKSUM) {
		parser->fault = REASON_INVALID;
		return -EINVAL;
	}

	const int type = parse_ethernet(parser);

	if (type < 0)
		return type;
	if (type != ETHERTYPE_IP && type != ETHERTYPE_IPV6)
		return foreign(parser, REASON_NOT_IP);

	const int protocol = type == ETHERTYPE_IP ? parse_ipv4(parser) : parse_ipv6(parser);

	if (protocol < 0)
		return protocol;
	return protocol == IPPROTO_UDP ? parse_udp(parser, flags) : foreign(parser, REASON_NOT_UDP);
}

int rdmamap_eth_parse_sized(const void *frame, size_t length, uint32_t flags,
			    struct rdmamap_eth_datagram *datagram, size_t datagram_size)
{
	struct parser parser = { .at = frame, .left = length };
	const int err = parse(&parser, flags);

	if (err)
		parser.datagram =
			(struct rdmamap_eth_datagram){ .fault = reason_name(parser.fault) };
	sized_write(datagram, datagram_size, &parser.datagram, sizeof(parser.datagram));
	return err;
}
