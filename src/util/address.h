/* SPDX-License-Identifier: BSD-2-Clause */
/* Converts IP addresses, ranges, MACs and GIDs between bytes, socket addresses and text. */
#ifndef UTIL_ADDRESS_H
#define UTIL_ADDRESS_H

#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#define GID_BYTES 16
/* A traffic class is a DSCP followed by this many bits for congestion marks. */
#define ECN_BITS 2
#define MAC_MAX_BYTES 20
#define MAC_TEXT_SIZE (3 * MAC_MAX_BYTES)

/* Unused bytes are zero and there is no padding, so equal addresses are equal in memory. */
struct ip_address {
	int32_t family; /* AF_INET, AF_INET6, or 0 for none */
	uint8_t bytes[16];
};

struct mac_address {
	uint32_t length;
	uint8_t bytes[MAC_MAX_BYTES];
};

/* Returns "ipv4", "ipv6", or "" for any other family. */
const char *ip_family_name(int32_t family);

/* @bytes holds 4 or 16 bytes, as @family demands. */
struct ip_address ip_from_bytes(int32_t family, const void *bytes);
/* Converts a netlink attribute. Returns no address (family 0) if @length does not suit @family. */
struct ip_address ip_from_attribute(int32_t family, const void *bytes, size_t length);
size_t ip_length(const struct ip_address *address);
bool ip_equal(const struct ip_address *a, const struct ip_address *b);
bool ip_is_link_local(const struct ip_address *address); /* IPv6 only */
bool ip_is_loopback(const struct ip_address *address);
bool ip_is_multicast(const struct ip_address *address);
bool ip_is_unspecified(const struct ip_address *address);
bool ip_in_subnet(const struct ip_address *address, const struct ip_address *subnet,
		  int32_t prefix_len);
/* Returns @address with the bits beyond @prefix_len cleared. */
struct ip_address ip_network(const struct ip_address *address, int32_t prefix_len);

/* Turns ::ffff:a.b.c.d into a.b.c.d. Returns whether it did. */
bool ip_unmap(struct ip_address *address);

/*
 * Converts a socket address, and turns ::ffff:a.b.c.d into a.b.c.d. @scope gets the ifindex of a
 * link-local address, and otherwise 0. Returns 0 or -EAFNOSUPPORT.
 */
static inline int ip_from_sockaddr(struct ip_address *address, int32_t *scope,
				   const struct sockaddr *from)
{
	const struct sockaddr_in6 *in6 = (const struct sockaddr_in6 *)from;
	uint32_t words[4] = { 0 };

	address->family = AF_INET;
	*scope = 0;
	if (from->sa_family == AF_INET) {
		words[0] = ((const struct sockaddr_in *)from)->sin_addr.s_addr;
	} else if (from->sa_family != AF_INET6) {
		*address = (struct ip_address){ .family = from->sa_family };
		return -EAFNOSUPPORT;
	} else if (IN6_IS_ADDR_V4MAPPED(&in6->sin6_addr)) {
		words[0] = in6->sin6_addr.s6_addr32[3];
	} else {
		address->family = AF_INET6;
		memcpy(words, &in6->sin6_addr, sizeof(words));
		if (IN6_IS_ADDR_LINKLOCAL(&in6->sin6_addr))
			*scope = (int32_t)in6->sin6_scope_id;
	}
	memcpy(address->bytes, words, sizeof(words));
	return 0;
}

/*
 * Fills in @to and returns its length. @port is in host byte order. @scope is used only for a
 * link-local address.
 */
socklen_t ip_to_sockaddr(const struct ip_address *address, int32_t scope, uint16_t port,
			 struct sockaddr_storage *to);

/* Parses an IPv4 or IPv6 address with no scope or prefix length. ::ffff:a.b.c.d stays IPv6. */
bool ip_parse(struct ip_address *address, const char *text);
/*
 * Splits HOST:PORT, [HOST]:PORT or [HOST]: copies the host, and returns the port or 0. Any other
 * text is copied whole. An IPv6 address, or one with a scope, needs brackets to have a port.
 */
uint16_t ip_split_port(char *host, size_t size, const char *text);
/* Writes @address to @text and returns @text. The text is empty if the family is 0. */
const char *ip_format(const struct ip_address *address, char text[INET6_ADDRSTRLEN]);
/* Formats an address in a buffer that lasts until the end of the enclosing block. */
#define IP_TEXT(address) ip_format(address, (char[INET6_ADDRSTRLEN]){ 0 })

/* Computes the GID that RoCE gives @address. */
void gid_from_ip(uint8_t gid[GID_BYTES], const struct ip_address *address);
/* Returns the address in a RoCE GID. It is IPv4 if the GID is ::ffff:a.b.c.d. */
struct ip_address ip_from_gid(const uint8_t gid[GID_BYTES]);
bool gid_is_link_local(const uint8_t gid[GID_BYTES]);
/* Parses a GID written as an IPv6 address, or as 32 hex digits with or without colons. */
bool gid_parse(uint8_t gid[GID_BYTES], const char *text);
const char *gid_format(const uint8_t gid[GID_BYTES], char text[INET6_ADDRSTRLEN]);
#define GID_TEXT(gid) gid_format(gid, (char[INET6_ADDRSTRLEN]){ 0 })

/* Parses up to 20 bytes written as aa:bb:cc, AA-BB-CC, a:b:c, aabb.ccdd or aabbcc. */
bool mac_parse(struct mac_address *mac, const char *text);
const char *mac_format(const uint8_t *bytes, size_t length, char text[MAC_TEXT_SIZE]);
#define MAC_TEXT(bytes, length) mac_format(bytes, length, (char[MAC_TEXT_SIZE]){ 0 })

/* A subnet, such as 10.0.0.0/24. */
struct range {
	struct ip_address network; /* the bits beyond the prefix are clear */
	int32_t prefix_len;
};

/* Returns the subnet of that length which contains @address. */
struct range range_around(const struct ip_address *address, int32_t prefix_len);
/* Parses ADDRESS/LENGTH. */
bool range_parse(struct range *range, const char *text);

#endif
