/* SPDX-License-Identifier: BSD-2-Clause */
#include "listen/map_copy.h"

#include <errno.h>
#include <stdlib.h>

#include "kernel/verbs.h"
#include "snapshot/reason.h"
#include "util/text.h"

int map_copy_add(struct map_copy *copy, const struct rdmamap_answer *answer)
{
	copy->has_iwarp |= answer->transport == RDMAMAP_TRANSPORT_IWARP;
	return ARRAY_APPEND(copy->entries,
			    { answer_address(answer), (uint32_t)copy->entries.count, *answer });
}

static int compare_entries(const void *left, const void *right)
{
	const struct map_entry *a = left;
	const struct map_entry *b = right;
	const int order = memcmp(&a->address, &b->address, sizeof(a->address));

	return order ? order : COMPARE(a->rank, b->rank);
}

void map_copy_index(struct map_copy *copy)
{
	array_sort(copy->entries.items, copy->entries.count, sizeof(struct map_entry),
		   compare_entries);
	copy->loaded = true;
	copy->live = true;
}

void map_copy_free(struct map_copy *copy)
{
	free(copy->entries.items);
	*copy = (struct map_copy){ .map = copy->map };
}

static int add_all(struct map_copy *copy)
{
	const struct rdmamap_filter all = { .flags = RDMAMAP_ANY_STATE | RDMAMAP_UNMAPPED };
	struct rdmamap_answer answer;
	struct rdmamap_list *list;
	int err = rdmamap_list_open(copy->map, NULL, &all, &list);

	if (err < 0)
		return err;
	err = 0;
	while (!err && rdmamap_list_next(list, &answer) > 0)
		err = map_copy_add(copy, &answer);
	rdmamap_list_close(list);
	return err;
}

static int reload(struct map_copy *copy, uint64_t digest)
{
	struct map_copy fresh = { .map = copy->map, .digest = digest };
	struct rdmamap_status after;
	const int err = add_all(&fresh);

	if (err) {
		map_copy_free(&fresh);
		return err;
	}
	/* If the map changed meanwhile, it is not known which one this is. */
	if (rdmamap_status(copy->map, &after) < 0 || after.digest != digest)
		fresh.digest = ~digest;
	map_copy_index(&fresh);
	map_copy_free(copy);
	*copy = fresh;
	return 0;
}

int map_copy_refresh(struct map_copy *copy)
{
	struct rdmamap_status status;
	int err = rdmamap_status(copy->map, &status);

	if (err >= 0)
		err = copy->loaded && status.digest == copy->digest ? 0
								    : reload(copy, status.digest);
	copy->live = !err;
	return err;
}

struct map_span map_copy_find(const struct map_copy *copy, const struct ip_address *address)
{
	const struct map_entry *entries = copy->entries.items;
	size_t first = 0;
	size_t end = copy->entries.count;

	while (first < end) {
		const size_t middle = first + (end - first) / 2;

		if (memcmp(&entries[middle].address, address, sizeof(*address)) < 0)
			first = middle + 1;
		else
			end = middle;
	}
	while (end < copy->entries.count && ip_equal(&entries[end].address, address))
		end++;
	return (struct map_span){ end > first ? entries + first : NULL, end - first };
}

/* Listing devices opens none. */
static void name_device(struct rdmamap_answer *answer)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	const struct ibv_device *device = verbs_find(list, answer->ibdev_index);

	if (device)
		TEXT_COPY(answer->device, device->name);
	if (list)
		ibv_free_device_list(list);
}

static void answer_without_map(const struct ip_address *address, const struct ucma_ends *ends,
			       struct rdmamap_answer *answer)
{
	const bool has_device = ends->ibdev_index >= 0;

	answer_clear(answer);
	answer->state = has_device ? RDMAMAP_STATE_ACTIVE : RDMAMAP_STATE_UNUSABLE;
	answer->family = address->family;
	memcpy(answer->address_bytes, address->bytes, sizeof(address->bytes));
	ip_format(address, answer->address);
	if (!has_device) {
		TEXT_COPY(answer->reason, reason_name(REASON_NOT_IN_MAP));
		return;
	}
	answer->ibdev_index = ends->ibdev_index;
	answer->port = ends->port;
	name_device(answer);
}

static bool fits(const struct rdmamap_answer *answer, int32_t scope, const struct ucma_ends *ends)
{
	if (scope && answer->ifindex != scope)
		return false;
	return ends->ibdev_index < 0 ||
	       (answer->ibdev_index == ends->ibdev_index && answer->port == ends->port);
}

int32_t map_copy_answer(const struct map_copy *copy, const struct ucma_ends *ends,
			struct rdmamap_answer *answer)
{
	struct ip_address address = { 0 };
	struct map_span span = { 0 };
	int32_t scope = 0;

	if (!ip_from_sockaddr(&address, &scope, (const struct sockaddr *)&ends->local))
		span = map_copy_find(copy, &address);
	ARRAY_FOR_EACH(entry, span) {
		if (!fits(&entry->answer, scope, ends))
			continue;
		*answer = entry->answer;
		return copy->live ? RDMAMAP_MAPPED_YES : RDMAMAP_MAPPED_STALE;
	}
	answer_without_map(&address, ends, answer);
	return RDMAMAP_MAPPED_NO;
}
