/* SPDX-License-Identifier: BSD-2-Clause */
#include "util/range.h"

#include <stdio.h>
#include <string.h>

#include "util/text.h"

struct range range_around(const struct ip_address *address, int32_t prefix_len)
{
	return (struct range){ ip_network(address, prefix_len), prefix_len };
}

bool range_parse(struct range *range, const char *text, size_t length)
{
	char copy[INET6_ADDRSTRLEN + 8];
	struct ip_address address;
	int64_t bits = 0;

	if (length >= sizeof(copy))
		return false;
	snprintf(copy, sizeof(copy), "%.*s", (int)length, text);

	char *slash = strchr(copy, '/');

	if (!slash)
		return false;
	*slash = '\0';
	if (!ip_parse(&address, copy) ||
	    !text_to_number(slash + 1, 0, 8 * (int64_t)ip_length(&address), &bits))
		return false;
	*range = range_around(&address, (int32_t)bits);
	return true;
}
