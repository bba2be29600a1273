/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells host names from addresses, and resolves them. */
#include "probe/peer.h"

#include <arpa/inet.h>
#include <netdb.h>

/*
 * Numbers must not reach the resolver. It would read 10.0.1 as 10.0.0.1, and 0x7f000001 as
 * 127.0.0.1.
 */
bool peer_is_name(const char *text)
{
	char name[LIST_MEMBER_SIZE];

	ip_split_port(name, sizeof(name), text);
	return !strpbrk(text, "[%/") && !strchr(name, ':') && name[strspn(name, "0123456789.")] &&
	       !inet_aton(name, &(struct in_addr){ 0 });
}

static int add_address(member_list *addresses, const struct addrinfo *found)
{
	struct list_member address;

	if (getnameinfo(found->ai_addr, found->ai_addrlen, address.text, sizeof(address.text), NULL,
			0, NI_NUMERICHOST))
		return 0;
	ARRAY_FOR_EACH(known, *addresses)
		if (strcmp(known->text, address.text) == 0)
			return 0;
	return ARRAY_APPEND(*addresses, address);
}

int peer_resolve(const char *text, int32_t family, member_list *addresses, struct error *error)
{
	const struct addrinfo hints = { .ai_family = family, .ai_socktype = SOCK_DGRAM };
	char name[LIST_MEMBER_SIZE];
	struct addrinfo *found;
	int err = 0;

	ip_split_port(name, sizeof(name), text);

	const int code = getaddrinfo(name, NULL, &hints, &found);

	if (code)
		return error_set(error, -ENOENT, "%s", gai_strerror(code));
	for (const struct addrinfo *each = found; each && !err; each = each->ai_next)
		err = add_address(addresses, each);
	freeaddrinfo(found);
	return err || addresses->count ? err : error_set(error, -ENOENT, "it has no IP address");
}
