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

const struct host_link *match_excluded_master(const struct stack *stack, const struct match *match)
{
	const struct host_link *master =
		match->path ? host_find_link(stack->host, match->link->master) : NULL;
	const struct stack_path *above =
		master ? stack_find_path(stack, master, match->port) : NULL;

	return above && above->excluded && !host_link_is(master, "vrf") ? master : NULL;
}
