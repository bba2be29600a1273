/* SPDX-License-Identifier: BSD-2-Clause */
/* NCCL and NVSHMEM, which choose a GID in the same way. */
#include <stdlib.h>
#include <strings.h>

#include "ctl/commands/env/plan.h"

#define NCCL_MAX_PORTS 32
#define MAX_GID_INDEX 255

struct gid_names {
	const char *index;
	const char *family;
	const char *range;
	const char *version;
};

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

static bool set_range(struct env_plan *plan, const struct gid_names *names, rail_test governed)
{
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

static void set_gid(struct env_plan *plan, const struct gid_names *names, rail_test governed)
{
	if (set_range(plan, names, governed))
		return;
	if (plan->gid_by == GID_BY_RANGE && first_roce(plan))
		env_refuse(plan, REASON_OTHER_GID,
			   "No address range makes %s use these GIDs and no others. Try without "
			   "--gid-by range.",
			   plan->consumer->name);
	env_set(plan, names->index, "%d",
		env_pin(plan, governed, MAX_GID_INDEX,
			plan->gid_by == GID_BY_INDEX
				? "Try without --gid-by index."
				: "No address range selects them either. Ask for fewer ports."));
}

static bool is_off_index_zero(const struct rail *rail)
{
	return !rail_is_roce(rail) && rail->answer->gid_index > 0;
}

void env_nccl(struct env_plan *plan)
{
	static const struct gid_names names = { "NCCL_IB_GID_INDEX", "NCCL_IB_ADDR_FAMILY",
						"NCCL_IB_ADDR_RANGE", "NCCL_IB_ROCE_VERSION_NUM" };

	if (predict_nccl_without_rdma())
		env_refuse_inherited(plan, predict_nccl_without_rdma(), "use no RDMA port");
	if (plan->rails.count > NCCL_MAX_PORTS)
		env_refuse(plan, REASON_UNSUPPORTED,
			   "%zu ports match, and nccl takes %d. Ask for fewer.", plan->rails.count,
			   NCCL_MAX_PORTS);
	if (env_has(plan, is_off_index_zero))
		env_refuse(plan, REASON_OTHER_GID,
			   "On InfiniBand nccl uses GID index 0, and the answer is another entry. "
			   "Ask for the port itself.");

	struct buffer *list = env_add(plan, "NCCL_IB_HCA");

	/* Without the sign, mlx5_1 is mlx5_10 too. */
	buffer_add_text(list, "=");
	env_list_ports(plan, list);
	if (first_roce(plan))
		set_gid(plan, &names, rail_is_roce);
	else if (getenv(names.index))
		env_set(plan, names.index, "0"); /* older releases apply it to InfiniBand too */
	if (env_names_partition(plan) || (first_roce(plan) && getenv("NCCL_IB_PKEY")))
		env_set(plan, "NCCL_IB_PKEY", "%d", env_pkey_index(plan));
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

void env_nvshmem(struct env_plan *plan)
{
	static const struct gid_names names = { "NVSHMEM_IB_GID_INDEX", "NVSHMEM_IB_ADDR_FAMILY",
						"NVSHMEM_IB_ADDR_RANGE",
						"NVSHMEM_IB_ROCE_VERSION_NUM" };
	const char *transport = getenv("NVSHMEM_REMOTE_TRANSPORT");

	if (transport &&
	    (strcasecmp(transport, "ucx") == 0 || strcasecmp(transport, "libfabric") == 0))
		env_refuse_inherited(plan, "NVSHMEM_REMOTE_TRANSPORT",
				     "leave the choice of ports to that library");
	ARRAY_FOR_EACH(rail, plan->rails)
		if (rail->answer->pkey_index > 0)
			env_refuse(plan, REASON_UNSUPPORTED,
				   "Partition 0x%04x is entry %d on %s:%d, and nvshmem always uses "
				   "entry 0. Have the subnet manager put it first.",
				   (unsigned int)rail->answer->pkey, rail->answer->pkey_index,
				   rail->answer->device, rail->answer->port);
	env_list_ports(plan, env_add(plan, "NVSHMEM_HCA_LIST"));
	set_prefix(plan);
	set_gid(plan, &names, NULL);
}
