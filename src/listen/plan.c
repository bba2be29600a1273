/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps a listener's copy of the map, and plans from it which kernel listens reach an address. */
#include "listen/plan.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernel/verbs.h"
#include "snapshot/reason.h"
#include "snapshot/snapshot.h"
#include "util/text.h"

/* The copy of the map. */

void map_copy_free(struct map_copy *copy)
{
	snapshot_free(&copy->snapshot);
	*copy = (struct map_copy){ .map = copy->map };
}

const struct snapshot *map_copy_rows(const struct map_copy *copy)
{
	static struct {
		struct snapshot_header header;
		uint32_t buckets[SNAPSHOT_KEY_COUNT];
	} image = { .header.bucket_count = 1 };
	static const struct snapshot empty = { .header = &image.header, .size = sizeof(image) };

	return map_copy_is_loaded(copy) ? &copy->snapshot : &empty;
}

int map_copy_fill(struct map_copy *copy, const answer_list *answers)
{
	const uint32_t count = (uint32_t)answers->count;
	struct snapshot_row *rows = calloc(count + 1, sizeof(*rows));
	uint32_t *order = calloc(count + 1, sizeof(*order));
	const struct snapshot_contents contents = { rows, count, order, order,
						    &(const struct buffer){ 0 } };
	struct map_copy fresh = { .map = copy->map, .live = true };
	int err = rows && order ? 0 : -ENOMEM;

	for (uint32_t i = 0; !err && i < count; i++) {
		rows[i].answer = answers->items[i];
		order[i] = i;
		fresh.has_iwarp |= rows[i].answer.transport == RDMAMAP_TRANSPORT_IWARP;
	}
	if (!err)
		err = snapshot_write(&fresh.snapshot, &contents);
	if (!err) {
		map_copy_free(copy);
		*copy = fresh;
	}
	free(rows);
	free(order);
	return err;
}

/* This uses only public functions, since librdmamap-ulp may not look inside librdmamap's handle. */
static int list_answers(struct rdmamap *map, answer_list *answers)
{
	const struct rdmamap_filter with_port = { .flags = RDMAMAP_ANY_STATE };
	struct rdmamap_answer answer;
	struct rdmamap_list *list;
	int err = rdmamap_list_open(map, NULL, &with_port, &list);

	if (err < 0)
		return err;
	err = 0;
	while (!err && rdmamap_list_next(list, &answer) > 0)
		err = ARRAY_APPEND(*answers, answer);
	rdmamap_list_close(list);
	return err;
}

static int reload(struct map_copy *copy, uint64_t digest)
{
	answer_list answers = { 0 };
	struct rdmamap_status after;
	int err = list_answers(copy->map, &answers);

	if (!err)
		err = map_copy_fill(copy, &answers);
	free(answers.items);
	if (err)
		return err;
	/*
	 * If the map changed meanwhile, a digest that matches nothing makes the next call reload.
	 */
	copy->digest =
		rdmamap_status(copy->map, &after) < 0 || after.digest != digest ? ~digest : digest;
	return 0;
}

int map_copy_refresh(struct map_copy *copy)
{
	struct rdmamap_status status;
	int err = rdmamap_status(copy->map, &status);

	if (!err && (!map_copy_is_loaded(copy) || status.digest != copy->digest))
		err = reload(copy, status.digest);
	copy->live = !err;
	return err;
}

/* Listing the devices does not open any of them. */
static void name_device(struct rdmamap_answer *answer)
{
	struct ibv_device **list = verbs_list();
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
	int32_t scope = 0;
	const bool has_address =
		!ip_from_sockaddr(&address, &scope, (const struct sockaddr *)&ends->local);

	LOOKUP_FOR_EACH(found, map_copy_rows(copy), LOOKUP_OF_ADDRESS(&address)) {
		if (!has_address || !fits(found, scope, ends))
			continue;
		*answer = *found;
		return copy->live ? RDMAMAP_MAPPED_YES : RDMAMAP_MAPPED_STALE;
	}
	/* The copy lacks the addresses without a port, of which a host can have very many. */
	if (has_address && copy->live && ends->ibdev_index < 0 &&
	    rdmamap_lookup(copy->map, (const struct sockaddr *)&ends->local,
			   &lookup_everything.filter, answer, 1) > 0)
		return RDMAMAP_MAPPED_YES;
	answer_without_map(&address, ends, answer);
	return RDMAMAP_MAPPED_NO;
}

/* The plan, which needs no I/O. */

int plan_compare(const struct plan_target *a, const struct plan_target *b)
{
	const int order = memcmp(&a->address, &b->address, sizeof(a->address));

	return order ? order : COMPARE(a->scope, b->scope);
}

bool plan_is_wildcard(const struct plan_target *target)
{
	return !target->address.family || ip_is_unspecified(&target->address);
}

bool plan_overlaps(const struct plan_target *a, const struct plan_target *b)
{
	if (!a->address.family || !b->address.family)
		return true;
	if (a->address.family != b->address.family)
		return false;
	if (plan_is_wildcard(a) || plan_is_wildcard(b))
		return true;
	return ip_equal(&a->address, &b->address) &&
	       (!a->scope || !b->scope || a->scope == b->scope);
}

const char *plan_format(const struct plan_target *target, uint16_t port, char text[PLAN_TEXT_SIZE])
{
	const char *address = target->address.family ? IP_TEXT(&target->address) : "*";

	if (target->scope)
		snprintf(text, PLAN_TEXT_SIZE, "[%s%%%d]:%u", address, target->scope, port);
	else if (target->address.family == AF_INET6)
		snprintf(text, PLAN_TEXT_SIZE, "[%s]:%u", address, port);
	else
		snprintf(text, PLAN_TEXT_SIZE, "%s:%u", address, port);
	return text;
}

static int plan_as_given(struct plan *plan, const struct plan_target *wanted)
{
	const struct plan_target ipv4 = { .address.family = AF_INET };
	const struct plan_target ipv6 = { .address.family = AF_INET6 };

	if (wanted->address.family)
		return ARRAY_APPEND(plan->listens, { *wanted, true, 0 });

	const int err = ARRAY_APPEND(plan->listens, { ipv4, true, 0 });

	return err ? err : ARRAY_APPEND(plan->listens, { ipv6, true, 0 });
}

/*
 * A listen on an address stays with the device and the GID entry that it was bound to, even after a
 * failover. The kernel does not say when that makes it useless, so this hash shows the change.
 */
static uint64_t binding_of(const struct rdmamap_answer *answer)
{
	const int32_t parts[] = { answer->ibdev_index, answer->port, answer->gid_index,
				  answer->ifindex };
	uint64_t hash = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		hash = (hash + (uint32_t)parts[i] + 1) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 32;
	}
	return hash;
}

static int compare_items(const void *a, const void *b)
{
	return plan_compare(&((const struct plan_item *)a)->target,
			    &((const struct plan_item *)b)->target);
}

/* The kernel allows one listen on an address, however many answers it has. */
static void merge_equal_targets(struct plan *plan)
{
	struct plan_item *items = plan->listens.items;
	size_t kept = 0;

	array_sort(items, plan->listens.count, sizeof(*items), compare_items);
	ARRAY_FOR_EACH(item, plan->listens) {
		if (kept && !compare_items(&items[kept - 1], item))
			items[kept - 1].binding += item->binding;
		else
			items[kept++] = *item;
	}
	plan->listens.count = kept;
}

static int plan_each_address(struct plan *plan, const struct map_copy *copy,
			     const struct plan_target *wanted)
{
	const struct lookup *candidates =
		plan_is_wildcard(wanted) ? &lookup_everything : LOOKUP_OF_ADDRESS(&wanted->address);

	LOOKUP_FOR_EACH(answer, map_copy_rows(copy), candidates) {
		const struct ip_address address = answer_address(answer);
		const struct plan_target target = { address, ip_is_link_local(&address)
								     ? answer->ifindex
								     : 0 };

		if (!address.family || !answer_is_active(answer) || !plan_overlaps(wanted, &target))
			continue;
		if (ARRAY_APPEND(plan->listens, { target, true, binding_of(answer) }))
			return -ENOMEM;
	}
	merge_equal_targets(plan);
	return 0;
}

static int plan_one_address(struct plan *plan, const struct map_copy *copy,
			    const struct plan_target *wanted)
{
	const int err = plan_each_address(plan, copy, wanted);

	if (err || plan->listens.count)
		return err;
	return ARRAY_APPEND(plan->listens, { *wanted, false, 0 });
}

/*
 * True if the answer before this one has its address and netdev, but another port. That is so on a
 * bond with an RDMA device on each member.
 */
static bool is_second_port(const struct map_copy *copy, const struct rdmamap_answer *answer)
{
	const struct ip_address address = answer_address(answer);
	const struct rdmamap_answer *before = NULL;

	LOOKUP_FOR_EACH(other, map_copy_rows(copy), LOOKUP_OF_ADDRESS(&address)) {
		if (other == answer)
			break;
		before = other;
	}
	return before && before->ifindex == answer->ifindex && !answer_same_port(before, answer);
}

/*
 * Only a wildcard listen rejects no client during a failover. On iWARP it has two drawbacks: it
 * takes the TCP port on every address of the host, and it reaches only the port's own netdev, not a
 * VLAN above it. So it is chosen only if some address can fail over and no iWARP address is missed.
 */
static bool wildcard_is_better_beside_iwarp(const struct map_copy *copy,
					    const struct plan_target *wanted)
{
	bool can_fail_over = false;

	LOOKUP_FOR_EACH(answer, map_copy_rows(copy), &lookup_everything) {
		const struct plan_target target = { answer_address(answer), 0 };

		if (!target.address.family || !plan_overlaps(wanted, &target))
			continue;
		if (answer->transport != RDMAMAP_TRANSPORT_IWARP)
			can_fail_over |= is_second_port(copy, answer);
		else if (answer->state == RDMAMAP_STATE_ACTIVE &&
			 strcmp(answer->netdev, answer->lower_netdev) != 0)
			return false;
	}
	return can_fail_over;
}

int plan_make(struct plan *plan, const struct map_copy *copy, const struct plan_target *wanted,
	      enum plan_mode mode)
{
	if (mode == PLAN_AS_GIVEN || (mode == PLAN_FEWEST && !map_copy_is_loaded(copy)))
		return plan_as_given(plan, wanted);
	if (!plan_is_wildcard(wanted))
		return plan_one_address(plan, copy, wanted);
	/* A wildcard cannot share its port number with listens on addresses of its family. */
	if (mode == PLAN_EACH_ADDRESS ||
	    (copy->has_iwarp && !wildcard_is_better_beside_iwarp(copy, wanted)))
		return plan_each_address(plan, copy, wanted);
	return plan_as_given(plan, wanted);
}
