/* SPDX-License-Identifier: BSD-2-Clause */
#include "listend/selector.h"

#include <stdio.h>

bool selector_matches(const struct wire_selector *selector, const struct rdmamap_answer *answer)
{
	const struct ip_address address = answer_address(answer);

	return (!selector->device[0] || !strcmp(selector->device, answer->device)) &&
	       (!selector->device_port || selector->device_port == answer->port) &&
	       (!selector->netdev[0] || !strcmp(selector->netdev, answer->netdev)) &&
	       (!selector->subnet.family ||
		ip_in_subnet(&address, &selector->subnet, selector->prefix_len));
}

uint32_t selector_rank(const struct wire_selector *selector)
{
	const uint32_t prefix = selector->subnet.family ? (uint32_t)selector->prefix_len + 1 : 0;
	const bool one_address = prefix > 8 * ip_length(&selector->subnet);

	return (uint32_t)one_address << 11 | (uint32_t)(selector->netdev[0] != 0) << 10 |
	       (uint32_t)(selector->device_port != 0) << 9 |
	       (uint32_t)(selector->device[0] != 0) << 8 | prefix;
}

const char *selector_subnet(const struct wire_selector *selector, char text[SELECTOR_SUBNET_SIZE])
{
	text[0] = '\0';
	if (selector->subnet.family)
		snprintf(text, SELECTOR_SUBNET_SIZE, "%s/%d", IP_TEXT(&selector->subnet),
			 selector->prefix_len);
	return text;
}
