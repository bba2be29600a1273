/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds UDP frames, and checks that a payload fits a path. */
#include "ulp/eth/frame.h"

#include <net/ethernet.h>
#include <netinet/ip.h>

#define DEFAULT_HOP_LIMIT 64
#define MAX_VLAN_ID 4094
#define MAX_FLOW_LABEL 0xfffff

/* How much one message carries. */

int32_t eth_max_ud_payload(const struct rdmamap_answer *answer)
{
	/* The port's MTU follows its own netdev, and a VLAN above may have a smaller one. */
	const int32_t limit = roce_mtu_within(answer->mtu, answer->rdma_mtu);

	if (!answer_is_active(answer))
		return -1;
	if (answer->transport == RDMAMAP_TRANSPORT_IB)
		return answer->rdma_mtu;
	return answer->transport == RDMAMAP_TRANSPORT_ROCE && limit + ROCE_OVERHEAD <= answer->mtu
		       ? limit
		       : -1;
}

static int check_frame(int32_t limit, size_t length, struct rdmamap_why *why)
{
	if (limit < 0)
		return why_fail(why, -EMEDIUMTYPE, REASON_NO_FRAME,
				"This path has no Ethernet frame. "
				"Find it without RDMAMAP_ETH_FRAME_OPTIONAL to learn why.");
	if (length > (size_t)limit)
		return why_fail(why, -EMSGSIZE, REASON_TOO_LARGE,
				"A payload of %zu bytes is over the %d that one frame carries "
				"on this path. Send less, or raise the MTU.",
				length, limit);
	return 0;
}

static int check_ud(int32_t limit, size_t length, struct rdmamap_why *why)
{
	if (limit < 0)
		return why_fail(why, -EMEDIUMTYPE, REASON_NO_UD,
				"This path has no UD messages. They need an active RoCE or "
				"InfiniBand port that can be opened, and on RoCE an MTU of %d or "
				"more.",
				ROCE_SMALLEST_MTU + ROCE_OVERHEAD);
	if (length > (size_t)limit)
		return why_fail(why, -EMSGSIZE, REASON_TOO_LARGE,
				"A payload of %zu bytes is over the %d that one UD message "
				"carries on this path. Send less%s.",
				length, limit, limit < 4096 ? ", or raise the MTU" : "");
	return 0;
}

static int check(const struct rdmamap_eth_path *path, int32_t carrier, size_t length,
		 struct rdmamap_why *why)
{
	if (carrier == RDMAMAP_ETH_RAW_FRAME)
		return check_frame(path->max_frame_payload, length, why);
	if (carrier == RDMAMAP_ETH_UD_MESSAGE)
		return check_ud(path->max_ud_payload, length, why);
	return eth_invalid(why, "%d is not an enum rdmamap_eth_carrier.", carrier);
}

int rdmamap_eth_check_payload_sized(const struct rdmamap_eth_path *path, size_t path_size,
				    int32_t carrier, size_t length, struct rdmamap_why *why,
				    size_t why_size)
{
	struct rdmamap_why cause = { 0 };
	struct rdmamap_eth_path own;
	int err = eth_read_settings(&own, sizeof(own), path, path_size, &cause);

	if (!err)
		err = check(&own, carrier, length, &cause);
	sized_write(why, why_size, &cause, sizeof(cause));
	return err;
}

/* Building. Everything that does not depend on the payload is done once, in a template. */

/* What a struct rdmamap_eth_template holds. Lengths and checksums are zero in @bytes. */
struct __attribute__((may_alias)) prepared {
	uint8_t bytes[RDMAMAP_ETH_MAX_HEADERS];
	bool ipv4;
	bool udp_checksum;
	uint32_t size;
	/* the limit plus one, so that a zeroed template refuses every payload */
	uint32_t payload_bound;
	uint64_t ip_sum;
	uint64_t udp_sum; /* the sum of the pseudo-header and the ports */
};

_Static_assert(sizeof(struct prepared) <= sizeof(struct rdmamap_eth_template), "template size");
_Static_assert(RDMAMAP_ETH_MAX_HEADERS == ETH_HLEN + RDMAMAP_MAX_VLANS * WIRE_TAG_SIZE +
						  WIRE_IPV6_SIZE + WIRE_UDP_SIZE,
	       "longest headers");

static int check_tag(const struct rdmamap_eth_tag *tag, uint32_t index, struct rdmamap_why *why)
{
	if (tag->protocol != RDMAMAP_ETH_8021Q && tag->protocol != RDMAMAP_ETH_8021AD)
		return eth_invalid(why, "Tag %u has the protocol 0x%04x. Use 0x8100 or 0x88a8.",
				   index, tag->protocol);
	if (tag->id > MAX_VLAN_ID || tag->priority > 7 || tag->drop_eligible > 1)
		return eth_invalid(why,
				   "Tag %u has id %u, priority %u and drop_eligible %u. "
				   "The largest are 4094, 7 and 1.",
				   index, tag->id, tag->priority, tag->drop_eligible);
	return 0;
}

static int check_path(const struct rdmamap_eth_path *path, struct rdmamap_why *why)
{
	int err = rdmamap_eth_check_payload(path, RDMAMAP_ETH_RAW_FRAME, 0, why);

	if (err)
		return err;
	if (path->family != AF_INET && path->family != AF_INET6)
		return eth_invalid(why, "The path's family is %d. Use AF_INET or AF_INET6.",
				   path->family);
	if (path->cast < RDMAMAP_ETH_UNICAST || path->cast > RDMAMAP_ETH_BROADCAST)
		return why_fail(why, -EDESTADDRREQ, REASON_INVALID,
				"The path has no destination. Name one in its request.");
	if (path->tag_count > RDMAMAP_MAX_VLANS)
		return eth_invalid(why, "The path has %u tags, and a frame takes %d at most.",
				   path->tag_count, RDMAMAP_MAX_VLANS);
	for (uint32_t i = 0; !err && i < path->tag_count; i++)
		err = check_tag(&path->tags[i], i, why);
	return err;
}

static int check_udp(const struct rdmamap_eth_udp *udp, int32_t family, struct rdmamap_why *why)
{
	if (udp->flags & ~(uint32_t)RDMAMAP_ETH_NO_UDP_CHECKSUM)
		return eth_invalid(why, "The UDP flags 0x%x are not all known.", udp->flags);
	if (family == AF_INET6 && (udp->flags & RDMAMAP_ETH_NO_UDP_CHECKSUM))
		return eth_invalid(why, "IPv6 receivers drop UDP that has no checksum. "
					"Leave RDMAMAP_ETH_NO_UDP_CHECKSUM out.");
	if (udp->destination_port == 0)
		return eth_invalid(why, "Nothing can receive on UDP port 0. Set destination_port.");
	if (udp->hop_limit > UINT8_MAX || udp->traffic_class > UINT8_MAX)
		return eth_invalid(why, "hop_limit is %u and traffic_class %u. Both end at 255.",
				   udp->hop_limit, udp->traffic_class);
	if (udp->flow_label > (family == AF_INET6 ? MAX_FLOW_LABEL : 0))
		return eth_invalid(why, "flow_label is 0x%x. IPv6's has 20 bits; IPv4 has none.",
				   udp->flow_label);
	return 0;
}

/* Each put_ function returns the end of what it wrote. */
static uint8_t *put_ethernet(uint8_t *at, const struct rdmamap_eth_path *path)
{
	memcpy(at, path->destination_mac, ETH_ALEN);
	memcpy(at + ETH_ALEN, path->source_mac, ETH_ALEN);
	at += WIRE_MACS_SIZE;
	for (uint32_t i = 0; i < path->tag_count; i++, at += WIRE_TAG_SIZE) {
		const struct rdmamap_eth_tag *tag = &path->tags[i];

		wire_put16(at, tag->protocol);
		wire_put16(at + 2, tag->priority << 13 | tag->drop_eligible << 12 | tag->id);
	}
	wire_put16(at, path->family == AF_INET ? ETHERTYPE_IP : ETHERTYPE_IPV6);
	return at + WIRE_TYPE_SIZE;
}

static uint8_t hop_limit(const struct rdmamap_eth_path *path, const struct rdmamap_eth_udp *udp)
{
	if (udp->hop_limit)
		return (uint8_t)udp->hop_limit;
	return path->cast == RDMAMAP_ETH_MULTICAST ? 1 : DEFAULT_HOP_LIMIT;
}

static uint8_t *put_ipv4(uint8_t *at, const struct rdmamap_eth_path *path,
			 const struct rdmamap_eth_udp *udp)
{
	at[0] = 4 << 4 | WIRE_IPV4_SIZE / 4;
	at[WIRE_IPV4_CLASS] = (uint8_t)udp->traffic_class;
	/* A packet that may not be fragmented needs no id (RFC 6864), so frames need no state. */
	wire_put16(at + WIRE_IPV4_FRAGMENT, IP_DF);
	at[WIRE_IPV4_HOPS] = hop_limit(path, udp);
	at[WIRE_IPV4_PROTOCOL] = IPPROTO_UDP;
	memcpy(at + WIRE_IPV4_ADDRESSES, path->source_bytes, 4);
	memcpy(at + WIRE_IPV4_ADDRESSES + 4, path->destination_bytes, 4);
	return at + WIRE_IPV4_SIZE;
}

static uint8_t *put_ipv6(uint8_t *at, const struct rdmamap_eth_path *path,
			 const struct rdmamap_eth_udp *udp)
{
	wire_put16(at, 6 << 12 | udp->traffic_class << 4 | udp->flow_label >> 16);
	wire_put16(at + 2, udp->flow_label);
	at[WIRE_IPV6_PROTOCOL] = IPPROTO_UDP;
	at[WIRE_IPV6_HOPS] = hop_limit(path, udp);
	memcpy(at + WIRE_IPV6_ADDRESSES, path->source_bytes, 16);
	memcpy(at + WIRE_IPV6_ADDRESSES + 16, path->destination_bytes, 16);
	return at + WIRE_IPV6_SIZE;
}

static void prepare(struct prepared *prepared, const struct rdmamap_eth_path *path,
		    const struct rdmamap_eth_udp *udp)
{
	const bool ipv4 = path->family == AF_INET;
	const size_t addresses_size = ipv4 ? 2 * 4 : 2 * 16;
	const int32_t longest = wire_max_payload(path->family, INT32_MAX);
	uint8_t *const ip = put_ethernet(prepared->bytes, path);
	uint8_t *const ports = ipv4 ? put_ipv4(ip, path, udp) : put_ipv6(ip, path, udp);

	wire_put16(ports, udp->source_port);
	wire_put16(ports + WIRE_UDP_DESTINATION, udp->destination_port);
	prepared->ipv4 = ipv4;
	prepared->udp_checksum = !(udp->flags & RDMAMAP_ETH_NO_UDP_CHECKSUM);
	prepared->size = (uint32_t)(ports + WIRE_UDP_SIZE - prepared->bytes);
	prepared->payload_bound =
		1 + (path->max_frame_payload < longest ? path->max_frame_payload : longest);
	prepared->ip_sum = ipv4 ? checksum_bytes(0, ip, WIRE_IPV4_SIZE) : 0;
	/* In both families the addresses come right before the UDP header. */
	prepared->udp_sum = checksum_bytes(htons(IPPROTO_UDP), ports - addresses_size,
					   addresses_size + WIRE_UDP_SIZE);
}

int rdmamap_eth_prepare_sized(struct rdmamap_eth_template *headers,
			      const struct rdmamap_eth_path *path, size_t path_size,
			      const struct rdmamap_eth_udp *udp, size_t udp_size,
			      struct rdmamap_why *why, size_t why_size)
{
	struct rdmamap_why cause = { 0 };
	struct rdmamap_eth_path own_path;
	struct rdmamap_eth_udp own_udp;
	int err = eth_read_settings(&own_udp, sizeof(own_udp), udp, udp_size, &cause);

	memset(headers, 0, sizeof(*headers));
	if (!err)
		err = eth_read_settings(&own_path, sizeof(own_path), path, path_size, &cause);
	if (!err)
		err = check_path(&own_path, &cause);
	if (!err)
		err = check_udp(&own_udp, own_path.family, &cause);
	if (!err)
		prepare((struct prepared *)headers, &own_path, &own_udp);
	sized_write(why, why_size, &cause, sizeof(cause));
	return err;
}

size_t rdmamap_eth_header_size(const struct rdmamap_eth_template *headers)
{
	return ((const struct prepared *)headers)->size;
}

/* Headers are 42 to 94 bytes. Overlapping copies of a fixed size cost less than a call. */
static inline void copy_headers(uint8_t *to, const uint8_t *from, size_t size)
{
	memcpy(to, from, 32);
	if (size > 64)
		memcpy(to + 32, from + 32, 32);
	memcpy(to + size - 32, from + size - 32, 32);
}

static inline uint16_t udp_checksum(const struct prepared *prepared, const uint8_t *payload,
				    size_t length)
{
	/* The length counts twice: in the pseudo-header and in UDP's own. */
	const uint64_t lengths = 2 * (uint64_t)htons((uint16_t)(length + WIRE_UDP_SIZE));
	const uint16_t checksum = checksum_finish(
		checksum_bytes(checksum_add(prepared->udp_sum, lengths), payload, length));

	/* Zero means "no checksum", so it is sent as the other zero of one's complement. */
	return checksum ? checksum : UINT16_MAX;
}

static inline void finish_ipv4(const struct prepared *prepared, uint8_t *ip, uint32_t length)
{
	const uint16_t checksum =
		checksum_finish(checksum_add(prepared->ip_sum, htons((uint16_t)length)));

	wire_put16(ip + WIRE_IPV4_LENGTH, length);
	memcpy(ip + WIRE_IPV4_CHECKSUM, &checksum, sizeof(checksum));
}

int rdmamap_eth_write_headers(const struct rdmamap_eth_template *headers, void *buffer,
			      size_t capacity, const void *payload, size_t length)
{
	const struct prepared *prepared = (const struct prepared *)headers;
	const size_t size = prepared->size;

	if (length >= prepared->payload_bound)
		return -EMSGSIZE;
	if (capacity < size)
		return -ENOBUFS;

	const uint16_t checksum =
		prepared->udp_checksum ? udp_checksum(prepared, payload, length) : 0;
	const uint32_t udp_length = (uint32_t)length + WIRE_UDP_SIZE;
	uint8_t *const udp = (uint8_t *)buffer + size - WIRE_UDP_SIZE;

	copy_headers(buffer, prepared->bytes, size);
	if (prepared->ipv4)
		finish_ipv4(prepared, udp - WIRE_IPV4_SIZE, udp_length + WIRE_IPV4_SIZE);
	else
		wire_put16(udp - WIRE_IPV6_SIZE + WIRE_IPV6_LENGTH, udp_length);
	wire_put16(udp + WIRE_UDP_LENGTH, udp_length);
	memcpy(udp + WIRE_UDP_CHECKSUM, &checksum, sizeof(checksum));
	return (int)size;
}

int rdmamap_eth_build(const struct rdmamap_eth_template *headers, void *frame, size_t capacity,
		      const void *payload, size_t length)
{
	const struct prepared *prepared = (const struct prepared *)headers;

	if (length >= prepared->payload_bound)
		return -EMSGSIZE;
	if (capacity < prepared->size + length)
		return -ENOBUFS;

	uint8_t *const place = (uint8_t *)frame + prepared->size;

	if (length && payload != place)
		memmove(place, payload, length);
	return rdmamap_eth_write_headers(headers, frame, capacity, place, length) + (int)length;
}
