/* SPDX-License-Identifier: BSD-2-Clause */
/* NCCL, RCCL and NVSHMEM, which choose a GID in the same way. */
#include <stdlib.h>
#include <strings.h>

#include "ctl/commands/env/plan.h"

#define NCCL_MAX_PORTS 32
#define MAX_GID_INDEX 255

static const struct rail *first_roce(const struct env_plan *plan)
{
	ARRAY_FOR_EACH(rail, plan->rails)
		if (rail_is_roce(rail))
			return rail;
	return NULL;
}

/* The smallest range that holds the RoCE rails' subnets, or with @tight only their addresses. */
static struct range cover(const struct env_plan *plan, const struct rail *first, bool tight)
{
	const struct ip_address base = ip_from_gid(first->answer->gid_bytes);
	int32_t length = 8 * (int32_t)ip_length(&base);

	ARRAY_FOR_EACH(rail, plan->rails) {
		const struct ip_address address = ip_from_gid(rail->answer->gid_bytes);

		if (!rail_is_roce(rail))
			continue;
		if (!tight && rail->prefix_len >= 0 && rail->prefix_len < length)
			length = rail->prefix_len;
		while (length > 0 && !ip_in_subnet(&address, &base, length))
			length--;
	}
	return range_around(&base, length);
}

static bool selects_ours(const struct env_plan *plan, rail_test governed, const struct range *range,
			 int32_t gid_type)
{
	ARRAY_FOR_EACH(rail, plan->rails)
		if ((!governed || governed(rail)) &&
		    predict_nccl(rail->port, range, gid_type) != rail->answer->gid_index)
			return false;
	return true;
}

/* A stranger in range wins as soon as a flap moves our entry behind it. */
static bool holds_stranger(const struct env_plan *plan, const struct range *range, int32_t gid_type)
{
	ARRAY_FOR_EACH(rail, plan->rails)
		ARRAY_FOR_EACH(entry, rail->port->gids)
			if (entry->type == gid_type && range_holds(range, entry) &&
			    !env_accepts(plan, rail, entry))
				return true;
	return false;
}

static bool set_range(struct env_plan *plan, rail_test governed)
{
	const struct consumer_variables *names = plan->consumer->variables;
	const struct rail *first = first_roce(plan);

	if (!first || plan->gid_by == GID_BY_INDEX)
		return false;

	const int32_t type = first->answer->gid_type;
	struct range range = cover(plan, first, false);

	if (holds_stranger(plan, &range, type) || !selects_ours(plan, governed, &range, type))
		range = cover(plan, first, true);
	if (!selects_ours(plan, governed, &range, type))
		return false;
	env_set(plan, names->index, "-1");
	env_set(plan, names->family, range.network.family == AF_INET ? "AF_INET" : "AF_INET6");
	env_set(plan, names->range, "%s/%d", IP_TEXT(&range.network), range.prefix_len);
	env_set(plan, names->version, "%d", type == RDMAMAP_GID_ROCE_V1 ? 1 : 2);
	return true;
}

static void set_gid(struct env_plan *plan, rail_test governed)
{
	if (set_range(plan, governed))
		return;
	if (plan->gid_by == GID_BY_RANGE && first_roce(plan))
		env_refuse(plan, REASON_OTHER_GID,
			   "No address range makes %s use these GIDs and no others. Try without "
			   "--gid-by range.",
			   plan->consumer->name);
	env_set(plan, plan->consumer->variables->index, "%d",
		env_pin(plan, governed, MAX_GID_INDEX,
			plan->gid_by == GID_BY_INDEX
				? "Try without --gid-by index."
				: "No address range selects them either. Ask for fewer ports."));
}

static bool is_off_index_zero(const struct rail *rail)
{
	return !rail_is_roce(rail) && rail->answer->gid_index > 0;
}

static void set_verbs(struct env_plan *plan)
{
	const struct consumer_variables *names = plan->consumer->variables;

	if (plan->rails.count > NCCL_MAX_PORTS)
		env_refuse(plan, REASON_UNSUPPORTED,
			   "%zu ports match, and %s takes %d. Ask for fewer.", plan->rails.count,
			   plan->consumer->name, NCCL_MAX_PORTS);
	if (env_has(plan, is_off_index_zero))
		env_refuse(plan, REASON_OTHER_GID,
			   "On InfiniBand %s uses GID index 0, and the answer is another entry. "
			   "Ask for the port itself.",
			   plan->consumer->name);

	struct buffer *list = env_add(plan, names->list);

	/* Without the sign, mlx5_1 is mlx5_10 too. */
	buffer_add_text(list, "=");
	env_list_ports(plan, list);
	if (first_roce(plan))
		set_gid(plan, rail_is_roce);
	else if (getenv(names->index))
		env_set(plan, names->index, "0"); /* older releases apply it to InfiniBand too */
	env_set_pkey_index(plan);
	env_note_mtu(plan);
}

void env_nccl(struct env_plan *plan)
{
	if (!env_has(plan, rail_is_efa)) {
		set_verbs(plan);
		return;
	}
	env_note(plan,
		 "%s reaches EFA only through libfabric, so no NCCL_IB variable is set. Without "
		 "the plug-in aws-ofi-nccl it will use TCP.",
		 plan->consumer->name);
	env_set_efa(plan);
}

/* NVSHMEM skips a device whose name does not hold this text, which is "mlx5" unless it is set. */
static void set_prefix(struct env_plan *plan)
{
	const char *first = plan->rails.items[0].answer->device;
	bool needed = getenv("NVSHMEM_HCA_PREFIX");
	size_t length = strlen(first);

	ARRAY_FOR_EACH(rail, plan->rails) {
		needed |= !strstr(rail->answer->device, "mlx5");
		while (strncmp(first, rail->answer->device, length) != 0)
			length--;
	}
	if (needed)
		env_set(plan, "NVSHMEM_HCA_PREFIX", "%.*s", (int)length, first);
}

static bool is_left_to_other(const struct env_plan *plan, enum consumer_id other)
{
	const char *transport = getenv("NVSHMEM_REMOTE_TRANSPORT");

	return transport && strcasecmp(transport, consumers[other].name) == 0 &&
	       !env_serves(plan, other);
}

static bool is_off_pkey_zero(const struct rail *rail)
{
	return rail->pkey && rail->pkey->index > 0;
}

void env_nvshmem(struct env_plan *plan)
{
	const struct consumer_variables *names = plan->consumer->variables;

	if (is_left_to_other(plan, CONSUMER_UCX) || is_left_to_other(plan, CONSUMER_LIBFABRIC))
		env_refuse_inherited(plan, "NVSHMEM_REMOTE_TRANSPORT",
				     "leave the choice of ports to that library");
	env_list_ports(plan, env_add(plan, names->list));
	set_prefix(plan);
	set_gid(plan, NULL);
	env_set_pkey_index(plan);
	if (env_has(plan, is_off_pkey_zero))
		env_note(plan, "%s needs NVSHMEM 3.7 or later; earlier releases stay on index 0.",
			 names->pkey);
	env_note_mtu(plan);
}
