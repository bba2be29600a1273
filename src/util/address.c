/* SPDX-License-Identifier: BSD-2-Clause */
/* Converts IP addresses, ranges, MACs and GIDs between bytes, socket addresses and text. */
#include "util/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "util/text.h"

static const uint8_t mapped_prefix[12] = { [10] = 0xff, [11] = 0xff };

const char *ip_family_name(int32_t family)
{
	if (family == AF_INET)
		return "ipv4";
	return family == AF_INET6 ? "ipv6" : "";
}

struct ip_address ip_from_bytes(int32_t family, const void *bytes)
{
	struct ip_address address = { .family = family };

	memcpy(address.bytes, bytes, ip_length(&address));
	return address;
}

size_t ip_length(const struct ip_address *address)
{
	if (address->family == AF_INET)
		return 4;
	return address->family == AF_INET6 ? 16 : 0;
}

struct ip_address ip_from_attribute(int32_t family, const void *bytes, size_t length)
{
	const bool fits = length && length == ip_length(&(struct ip_address){ .family = family });

	return fits ? ip_from_bytes(family, bytes) : (struct ip_address){ 0 };
}

bool ip_equal(const struct ip_address *a, const struct ip_address *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

bool ip_is_link_local(const struct ip_address *address)
{
	return address->family == AF_INET6 && gid_is_link_local(address->bytes);
}

bool ip_is_loopback(const struct ip_address *address)
{
	if (address->family == AF_INET)
		return address->bytes[0] == 127;
	return address->family == AF_INET6 && memcmp(address->bytes, &in6addr_loopback, 16) == 0;
}

bool ip_is_multicast(const struct ip_address *address)
{
	if (address->family == AF_INET)
		return (address->bytes[0] & 0xf0) == 0xe0;
	return address->family == AF_INET6 && address->bytes[0] == 0xff;
}

bool ip_is_unspecified(const struct ip_address *address)
{
	return memcmp(address->bytes, &in6addr_any, 16) == 0;
}

struct ip_address ip_network(const struct ip_address *address, int32_t prefix_len)
{
	struct ip_address network = *address;

	for (int32_t i = 0; i < 16; i++) {
		const int32_t bits = prefix_len - 8 * i;

		if (bits < 8)
			network.bytes[i] &= bits > 0 ? (uint8_t)(0xff00 >> bits) : 0;
	}
	return network;
}

bool ip_in_subnet(const struct ip_address *address, const struct ip_address *subnet,
		  int32_t prefix_len)
{
	const struct ip_address a = ip_network(address, prefix_len);
	const struct ip_address b = ip_network(subnet, prefix_len);

	return ip_equal(&a, &b);
}

bool ip_unmap(struct ip_address *address)
{
	if (address->family != AF_INET6 || memcmp(address->bytes, mapped_prefix, 12) != 0)
		return false;
	*address = ip_from_bytes(AF_INET, address->bytes + 12);
	return true;
}

socklen_t ip_to_sockaddr(const struct ip_address *address, int32_t scope, uint16_t port,
			 struct sockaddr_storage *to)
{
	struct sockaddr_in in = { .sin_family = AF_INET, .sin_port = htons(port) };
	struct sockaddr_in6 in6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) };

	memset(to, 0, sizeof(*to));
	if (address->family == AF_INET) {
		memcpy(&in.sin_addr, address->bytes, 4);
		memcpy(to, &in, sizeof(in));
		return sizeof(in);
	}
	memcpy(&in6.sin6_addr, address->bytes, 16);
	in6.sin6_scope_id = ip_is_link_local(address) ? (uint32_t)scope : 0;
	memcpy(to, &in6, sizeof(in6));
	return sizeof(in6);
}

bool ip_parse(struct ip_address *address, const char *text)
{
	struct ip_address parsed = { .family = strchr(text, ':') ? AF_INET6 : AF_INET };

	if (inet_pton(parsed.family, text, parsed.bytes) != 1)
		return false;
	*address = parsed;
	return true;
}

uint16_t ip_split_port(char *host, size_t size, const char *text)
{
	const bool has_brackets = *text == '[' && strchr(text, ']');
	const char *start = text + has_brackets;
	const char *end = has_brackets ? strrchr(text, ']') : text + strcspn(text, ":%");
	const char *rest = end + has_brackets;
	int64_t port = 0;

	if (end == start ||
	    (*rest && (*rest != ':' || !text_to_number(rest + 1, 0, UINT16_MAX, &port)))) {
		snprintf(host, size, "%s", text);
		return 0;
	}
	snprintf(host, size, "%.*s", (int)(end - start), start);
	return (uint16_t)port;
}

const char *ip_format(const struct ip_address *address, char text[INET6_ADDRSTRLEN])
{
	if (!inet_ntop(address->family, address->bytes, text, INET6_ADDRSTRLEN))
		text[0] = '\0';
	return text;
}

void gid_from_ip(uint8_t gid[GID_BYTES], const struct ip_address *address)
{
	const size_t length = ip_length(address);

	memcpy(gid, mapped_prefix, sizeof(mapped_prefix));
	memcpy(gid + GID_BYTES - length, address->bytes, length);
}

struct ip_address ip_from_gid(const uint8_t gid[GID_BYTES])
{
	struct ip_address address = ip_from_bytes(AF_INET6, gid);

	ip_unmap(&address);
	return address;
}

bool gid_is_link_local(const uint8_t gid[GID_BYTES])
{
	return gid[0] == 0xfe && (gid[1] & 0xc0) == 0x80;
}

bool gid_parse(uint8_t gid[GID_BYTES], const char *text)
{
	struct mac_address bytes;

	if (inet_pton(AF_INET6, text, gid) == 1)
		return true;
	if (strncasecmp(text, "0x", 2) == 0)
		text += 2;
	if (!mac_parse(&bytes, text) || bytes.length != GID_BYTES)
		return false;
	memcpy(gid, bytes.bytes, GID_BYTES);
	return true;
}

const char *gid_format(const uint8_t gid[GID_BYTES], char text[INET6_ADDRSTRLEN])
{
	return inet_ntop(AF_INET6, gid, text, INET6_ADDRSTRLEN);
}

/* Appends a group of hex digits. A lone digit is a byte whose leading zero was left out. */
static bool add_group(struct mac_address *mac, const char *digits, size_t count)
{
	if (count == 0 || (count > 1 && count % 2) || mac->length + (count + 1) / 2 > MAC_MAX_BYTES)
		return false;
	if (count == 1)
		mac->bytes[mac->length++] = (uint8_t)text_hex_digit(digits[0]);
	for (size_t i = 0; i + 1 < count; i += 2)
		mac->bytes[mac->length++] =
			(uint8_t)(text_hex_digit(digits[i]) * 16 + text_hex_digit(digits[i + 1]));
	return true;
}

bool mac_parse(struct mac_address *mac, const char *text)
{
	static const char hex[] = "0123456789abcdefABCDEF";
	const size_t first = strspn(text, hex);
	const char separator = text[first];

	*mac = (struct mac_address){ 0 };
	/* A dot separates only groups of four digits. Otherwise 1.2.3.4.5.6 would be a MAC. */
	if (separator && separator != ':' && separator != '-' && (separator != '.' || first != 4))
		return false;
	for (;;) {
		const size_t count = strspn(text, hex);

		if ((first > 2 ? count != first : count > 2) || !add_group(mac, text, count))
			return false;
		text += count;
		if (*text == '\0')
			return true;
		if (*text++ != separator)
			return false;
	}
}

const char *mac_format(const uint8_t *bytes, size_t length, char text[MAC_TEXT_SIZE])
{
	static const char digits[] = "0123456789abcdef";

	text[0] = '\0';
	for (size_t i = 0; i < length && i < MAC_MAX_BYTES; i++) {
		if (i > 0)
			text[3 * i - 1] = ':';
		text[3 * i] = digits[bytes[i] >> 4];
		text[3 * i + 1] = digits[bytes[i] & 15];
		text[3 * i + 2] = '\0';
	}
	return text;
}

struct range range_around(const struct ip_address *address, int32_t prefix_len)
{
	return (struct range){ ip_network(address, prefix_len), prefix_len };
}

bool range_parse(struct range *range, const char *text)
{
	const size_t length = strcspn(text, "/");
	char bare[INET6_ADDRSTRLEN + 1];
	struct ip_address address;
	int64_t bits = 0;

	snprintf(bare, sizeof(bare), "%.*s", (int)length, text);
	if (!text[length] || !ip_parse(&address, bare) ||
	    !text_to_number(text + length + 1, 0, 8 * (int64_t)ip_length(&address), &bits))
		return false;
	*range = range_around(&address, (int32_t)bits);
	return true;
}
