/* SPDX-License-Identifier: BSD-2-Clause */
/* Computes the sort key of each answer, and orders answers by it. */
#include "map/rank.h"

#include <stdlib.h>

static uint32_t address_class(const struct rdmamap_answer *answer)
{
	if (answer->family == AF_INET6)
		return gid_is_link_local(answer->address_bytes) ? 2 : 1;
	return answer->family == AF_INET ? 0 : 3;
}

const char *rank_address_name(uint32_t value)
{
	static const char *const names[] = { "IPv4", "routable IPv6", "link-local IPv6",
					     "no address" };

	return names[value];
}

struct rank_key rank_key_of(const struct rdmamap_answer *answer, const struct match *match,
			    bool prefer_roce_v1, uint32_t position)
{
	const struct host_address *address = match->address;

	return (struct rank_key){ {
		[RANK_STATE] = answer->device[0] ? (uint32_t)answer->state : UINT32_MAX,
		[RANK_ADDRESS] = address_class(answer),
		[RANK_ALIAS] = address && host_address_is_alias(address, match->link),
		[RANK_BIND] = address && match->port &&
			      host_probe_chose_other(address, answer->ibdev_index, answer->port),
		[RANK_GID_TYPE] = answer->gid_type ==
				  (prefer_roce_v1 ? RDMAMAP_GID_ROCE_V2 : RDMAMAP_GID_ROCE_V1),
		[RANK_DEVICE] = (uint32_t)answer->ibdev_index,
		[RANK_PORT] = (uint32_t)answer->port,
		[RANK_DEPTH] = match->path ? (uint32_t)match->path->depth : 0,
		[RANK_IFINDEX] = (uint32_t)answer->ifindex,
		[RANK_POSITION] = position,
	} };
}

int rank_compare(const struct rank_key *a, const struct rank_key *b, enum rank_rule *rule)
{
	enum rank_rule first = RANK_STATE;

	while (first < RANK_POSITION && a->by[first] == b->by[first])
		first++;
	*rule = first;
	return COMPARE(a->by[first], b->by[first]);
}

static int compare_keys(const void *a, const void *b)
{
	enum rank_rule rule;

	return rank_compare(a, b, &rule);
}

uint32_t *rank_sort(struct rank_key *keys, size_t count)
{
	uint32_t *order = calloc(count + 1, sizeof(*order));

	array_sort(keys, count, sizeof(*keys), compare_keys);
	for (size_t i = 0; order && i < count; i++)
		order[i] = keys[i].by[RANK_POSITION];
	return order;
}
