/* SPDX-License-Identifier: BSD-2-Clause */
#include "map/match.h"

struct match match_of_path(const struct stack_path *path, const struct host_address *address)
{
	return (struct match){ .address = address,
			       .link = path->link,
			       .device = path->device,
			       .port = path->port,
			       .path = path };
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
		match.path = stack_find_path(stack, match.link, match.port);
	return match;
}
