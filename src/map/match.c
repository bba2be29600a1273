/* SPDX-License-Identifier: BSD-2-Clause */
#include "map/match.h"

#include "snapshot/lookup.h"

struct match match_of_way(const struct stack_way *way, const struct host_address *address)
{
	return (struct match){ .address = address,
			       .link = way->link,
			       .device = way->device,
			       .port = way->port,
			       .way = way };
}

struct match match_of_answer(const struct stack *stack, const struct rdmamap_answer *answer)
{
	const struct ip_address wanted = answer_address(answer);
	struct match match = { .link = host_find_link(stack->host, answer->ifindex),
			       .device = host_find_device(stack->host, answer->ibdev_index) };

	ARRAY_FOR_EACH(address, stack->host->addresses)
		if (address->ifindex == answer->ifindex && ip_equal(&address->address, &wanted) &&
		    address->prefix_len == answer->prefix_len)
			match.address = address;
	if (match.device)
		match.port = host_find_port(match.device, answer->port);
	if (match.link && match.port)
		match.way = stack_find_way(stack, match.link, match.port);
	return match;
}
