/* SPDX-License-Identifier: BSD-2-Clause */
/* Compares the device of an rdma_cm id with what the map says about its address. */
#include "diag/verdict.h"

#include <stdio.h>

#include "snapshot/reason.h"

/* An id, and what the map has for its address. */
struct id_case {
	const struct bound_id *id;
	const struct host *host;
	const struct snapshot *map;
	const struct host_port *port;
	struct lookup address;
	const struct rdmamap_answer *own; /* the best answer on the id's own device */
};

static const struct rdmamap_answer *find_own(const struct id_case *of)
{
	LOOKUP_FOR_EACH(answer, of->map, &of->address)
		if (answer->device[0] && answer->ibdev_index == of->id->device)
			return answer;
	return NULL;
}

/*
 * Returns the active answer that the address has moved to, or NULL. While the id's device still has
 * the address, only the same netdev counts. The same address on another netdev, as in a second VRF,
 * is not a move.
 */
static const struct rdmamap_answer *find_successor(const struct id_case *of)
{
	LOOKUP_FOR_EACH(answer, of->map, &of->address)
		if (answer_is_active(answer) && (!of->own || of->own->ifindex == answer->ifindex))
			return answer;
	return NULL;
}

/*
 * Looks on @ifindex, or on any netdev if that is 0. Unlike the map, the host includes excluded
 * netdevs.
 */
static bool host_has_address(const struct id_case *of, int32_t ifindex)
{
	ARRAY_FOR_EACH(each, of->host->addresses)
		if (ip_equal(&each->address, &of->id->address) &&
		    (!ifindex || each->ifindex == ifindex))
			return true;
	return false;
}

static bool has_foreign_gid(const struct id_case *of, const struct host_port *port)
{
	uint8_t gid[GID_BYTES];

	gid_from_ip(gid, &of->id->address);
	ARRAY_FOR_EACH(entry, port->gids) {
		if (port->transport != RDMAMAP_TRANSPORT_ROCE ||
		    memcmp(entry->gid, gid, GID_BYTES) != 0)
			continue;

		const struct host_link *link = host_find_link_of_gid(of->host, entry);

		if (!link || !host_has_address(of, link->ifindex))
			return true;
	}
	return false;
}

/*
 * Decides whether an id is in our namespace when its owner is the kernel or a process that we
 * cannot see. GID tables show the RoCE addresses of every namespace, and iWARP binds only in the
 * namespace of the port's netdev. Nothing shows the addresses of an IPoIB child that was given to
 * another namespace.
 */
static bool is_surely_ours(const struct id_case *of)
{
	ARRAY_FOR_EACH(device, of->host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			if (has_foreign_gid(of, port))
				return false;
	if (of->own)
		return true;
	if (of->port->transport == RDMAMAP_TRANSPORT_IB)
		return host_has_address(of, of->id->scope);
	return of->port->ifindex != 0;
}

static bool is_left_out(const struct id_case *of, const struct host_device *device)
{
	const struct lookup port = { .filter = { .device = device->name,
						 .port = of->id->port,
						 .flags = RDMAMAP_ANY_STATE } };
	const struct rdmamap_answer *best = lookup_best(of->map, &of->address);

	if (of->own)
		return of->own->state == RDMAMAP_STATE_UNUSABLE;
	if (!lookup_best(of->map, &port))
		return true;
	return best ? answer_reason(best) == REASON_EXCLUDED : host_has_address(of, of->id->scope);
}

static struct verdict find_problem(const struct id_case *of)
{
	const struct rdmamap_answer *successor = find_successor(of);

	if (successor)
		return (struct verdict){ .problem = of->id->is_listen ? PROBLEM_STRANDED
								      : PROBLEM_ADDRESS_MOVED,
					 .answer = successor };

	const struct rdmamap_answer *best = of->own ? of->own : lookup_best(of->map, &of->address);

	return (struct verdict){ .problem = best ? PROBLEM_PATH_DOWN : PROBLEM_ADDRESS_GONE,
				 .answer = best };
}

struct verdict verdict_of_id(const struct bound_id *id, const struct host *host,
			     const struct snapshot *map)
{
	const struct host_device *known = host_find_device(host, id->device);
	struct id_case of = { .id = id,
			      .host = host,
			      .map = map,
			      .port = known ? host_find_port(known, id->port) : NULL,
			      .address = { .address = id->address,
					   .scope = id->scope,
					   .filter.flags = LOOKUP_EVERYTHING } };

	if (id->netns == PROCESS_NETNS_OTHER)
		return (struct verdict){ .unchecked = UNCHECKED_OTHER_NETNS };
	of.own = find_own(&of);
	if (of.own && answer_is_active(of.own))
		return (struct verdict){ 0 };
	if (!of.port || is_left_out(&of, known))
		return (struct verdict){ .unchecked = UNCHECKED_LEFT_OUT };
	if (id->netns == PROCESS_NETNS_UNKNOWN && !is_surely_ours(&of))
		return (struct verdict){ .unchecked = UNCHECKED_UNKNOWN_NETNS };
	return find_problem(&of);
}

const char *verdict_problem_name(enum id_problem problem)
{
	static const char *const names[] = {
		[PROBLEM_NONE] = "",
		[PROBLEM_STRANDED] = "listener-stranded",
		[PROBLEM_ADDRESS_MOVED] = "address-moved",
		[PROBLEM_ADDRESS_GONE] = "address-gone",
		[PROBLEM_PATH_DOWN] = "path-down",
	};

	return names[problem];
}

void verdict_explain(struct buffer *text, const struct verdict *verdict,
		     const struct ip_address *address)
{
	static const char *const unchecked[] = {
		[UNCHECKED_OTHER_NETNS] = "It belongs to another network namespace.",
		[UNCHECKED_UNKNOWN_NETNS] = "It may belong to another network namespace.",
		[UNCHECKED_LEFT_OUT] =
			"Its device or address is excluded from the map, or unusable there.",
	};
	const struct rdmamap_answer *answer = verdict->answer;

	if (verdict->unchecked)
		buffer_add_text(text, unchecked[verdict->unchecked]);
	else if (verdict->problem == PROBLEM_ADDRESS_GONE)
		buffer_printf(text, "This network namespace no longer has %s.", IP_TEXT(address));
	else if (verdict->problem == PROBLEM_PATH_DOWN)
		buffer_printf(text, "%s on %s is not active (%s).", answer->address, answer->netdev,
			      answer->reason);
	else if (verdict->problem)
		buffer_printf(text, "%s on %s now belongs to %s:%d.", answer->address,
			      answer->netdev, answer->device, answer->port);
}

const char *endpoint_format(const struct ip_address *address, int32_t scope, uint16_t port,
			    const struct host *host, char text[ENDPOINT_TEXT_SIZE])
{
	const char *name = IP_TEXT(address);
	const struct host_link *link = host ? host_find_link(host, scope) : NULL;

	if (!address->family)
		text[0] = '\0';
	else if (address->family == AF_INET)
		snprintf(text, ENDPOINT_TEXT_SIZE, "%s:%u", name, port);
	else if (!scope)
		snprintf(text, ENDPOINT_TEXT_SIZE, "[%s]:%u", name, port);
	else if (link)
		snprintf(text, ENDPOINT_TEXT_SIZE, "[%s%%%s]:%u", name, link->name, port);
	else
		snprintf(text, ENDPOINT_TEXT_SIZE, "[%s%%%d]:%u", name, scope, port);
	return text;
}
