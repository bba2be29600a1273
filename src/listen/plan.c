/* SPDX-License-Identifier: BSD-2-Clause */
#include "listen/plan.h"

#include <errno.h>
#include <stdio.h>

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
 * A listen on an address stays with the device and the GID entry that it was bound to, through a
 * failover too, and the kernel does not say when that has become useless.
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

static int plan_each_address(struct plan *plan, struct map_span entries,
			     const struct plan_target *wanted)
{
	ARRAY_FOR_EACH(entry, entries) {
		const struct plan_target target = { entry->address,
						    ip_is_link_local(&entry->address)
							    ? entry->answer.ifindex
							    : 0 };

		if (!entry->address.family || entry->answer.state != RDMAMAP_STATE_ACTIVE ||
		    !plan_overlaps(wanted, &target))
			continue;
		if (ARRAY_APPEND(plan->listens, { target, true, binding_of(&entry->answer) }))
			return -ENOMEM;
	}
	merge_equal_targets(plan);
	return 0;
}

static int plan_one_address(struct plan *plan, const struct map_copy *copy,
			    const struct plan_target *wanted)
{
	const int err = plan_each_address(plan, map_copy_find(copy, &wanted->address), wanted);

	if (err || plan->listens.count)
		return err;
	return ARRAY_APPEND(plan->listens, { *wanted, false, 0 });
}

/* As on a bond with a device on each member. @entry is not the first of the map. */
static bool is_second_port(const struct map_entry *entry)
{
	const struct map_entry *before = entry - 1;

	return ip_equal(&entry->address, &before->address) &&
	       entry->answer.ifindex == before->answer.ifindex &&
	       (entry->answer.ibdev_index != before->answer.ibdev_index ||
		entry->answer.port != before->answer.port);
}

/*
 * Only a wildcard rejects no client during a failover. But on iWARP it takes the TCP port on every
 * address of the host, and it reaches only the port's own netdev, not a VLAN above that.
 */
static bool wildcard_is_better_beside_iwarp(struct map_span entries,
					    const struct plan_target *wanted)
{
	bool can_fail_over = false;

	ARRAY_FOR_EACH(entry, entries) {
		const struct rdmamap_answer *answer = &entry->answer;

		if (!entry->address.family ||
		    !plan_overlaps(wanted, &(const struct plan_target){ entry->address, 0 }))
			continue;
		if (answer->transport != RDMAMAP_TRANSPORT_IWARP)
			can_fail_over |= entry != entries.items && is_second_port(entry);
		else if (answer->state == RDMAMAP_STATE_ACTIVE &&
			 strcmp(answer->netdev, answer->lower_netdev) != 0)
			return false;
	}
	return can_fail_over;
}

int plan_make(struct plan *plan, const struct map_copy *copy, const struct plan_target *wanted,
	      enum plan_mode mode)
{
	const struct map_span all = { copy->entries.items, copy->entries.count };

	if (mode == PLAN_AS_GIVEN || (mode == PLAN_FEWEST && !copy->loaded))
		return plan_as_given(plan, wanted);
	if (!plan_is_wildcard(wanted))
		return plan_one_address(plan, copy, wanted);
	/* A wildcard cannot share its port number with listens on addresses of its family. */
	if (mode == PLAN_EACH_ADDRESS ||
	    (copy->has_iwarp && !wildcard_is_better_beside_iwarp(all, wanted)))
		return plan_each_address(plan, all, wanted);
	return plan_as_given(plan, wanted);
}
