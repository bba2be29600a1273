/* SPDX-License-Identifier: BSD-2-Clause */
#include "util/range.h"

#include <stdio.h>
#include <string.h>

#include "util/text.h"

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
