/* SPDX-License-Identifier: BSD-2-Clause */
/* The order of answers. docs/mapping.md gives the rules in words. */
#include <stdlib.h>

#include "map/builder.h"
#include "snapshot/lookup.h"

/* Compared from the first member on; the lower wins. */
struct key {
	uint32_t merit;
	uint32_t device;
	uint32_t port;
	uint32_t depth;
	uint32_t ifindex;
	uint32_t position; /* in the end, the kernel's order of addresses */
};

static uint32_t address_class(const struct rdmamap_answer *answer)
{
	const struct ip_address address = answer_address(answer);

	if (address.family == AF_INET)
		return 0;
	return !address.family ? 3 : ip_is_link_local(&address) ? 2 : 1;
}

static uint32_t merit(const struct builder *builder, size_t position, bool by_address)
{
	const struct rdmamap_answer *answer = &builder->rows.items[position].answer;
	const int32_t lesser_type =
		builder->config->prefer_roce_v1 ? RDMAMAP_GID_ROCE_V2 : RDMAMAP_GID_ROCE_V1;
	const uint32_t state = answer->device[0] ? (uint32_t)answer->state : 7;
	const uint32_t alias = !by_address && builder->ranks.items[position].alias;
	const uint32_t passed_over = builder->ranks.items[position].passed_over;

	return state << 5 | address_class(answer) << 3 | alias << 2 | passed_over << 1 |
	       (uint32_t)(answer->gid_type == lesser_type);
}

static int compare_keys(const void *left, const void *right)
{
	const uint32_t *a = left;
	const uint32_t *b = right;

	for (size_t i = 0; i < sizeof(struct key) / sizeof(*a); i++)
		if (a[i] != b[i])
			return COMPARE(a[i], b[i]);
	return 0;
}

uint32_t *rank_rows(const struct builder *builder, bool by_address)
{
	const size_t count = builder->rows.count;
	struct key *keys = calloc(count + 1, sizeof(*keys));
	uint32_t *order = keys ? calloc(count + 1, sizeof(*order)) : NULL;

	for (size_t i = 0; order && i < count; i++) {
		const struct rdmamap_answer *answer = &builder->rows.items[i].answer;

		keys[i] = (struct key){ .merit = merit(builder, i, by_address),
					.device = (uint32_t)answer->ibdev_index,
					.port = (uint32_t)answer->port,
					.depth = (uint32_t)builder->ranks.items[i].depth,
					.ifindex = (uint32_t)answer->ifindex,
					.position = (uint32_t)i };
	}
	if (order)
		array_sort(keys, count, sizeof(*keys), compare_keys);
	for (size_t i = 0; order && i < count; i++)
		order[i] = keys[i].position;
	free(keys);
	return order;
}
